// SPDX-License-Identifier: GPL-2.0
/* The help, the options that every command has, and the arguments that several take. */
#include <ctype.h>

#include "util/util.h"

#define SUMMARY_COLUMN 20

static const struct command *const *commands;
static const struct command *chosen;

void offer_commands(const struct command *const *list)
{
	commands = list;
}

static int print_synopsis(const char *prefix, const struct command *command)
{
	return printf("%s%s %s", prefix, command->name, command->arguments ?: "");
}

static void print_overview(void)
{
	puts("Usage: latrctl [COMMAND] [OPTIONS]\n"
	     "Control and inspect latr, which defers TLB shootdowns.\n"
	     "\n"
	     "Commands:");
	for (const struct command *const *command = commands; *command; command++) {
		int column = print_synopsis("  ", *command);

		if (column >= SUMMARY_COLUMN) {
			putchar('\n');
			column = 0;
		}
		printf("%*s%s\n", SUMMARY_COLUMN - column, "", (*command)->summary);
	}
	puts("\n"
	     "Options:\n"
	     "  -h, --help        Show this help, or after a command, its options\n"
	     "  -V, --version     Show latrctl's version\n"
	     "\n"
	     "Exit status: 0 done, 1 failed or refused, 2 bad usage, 3 module not loaded,\n"
	     "4 not root, 5 ab found a regression.");
}

void show_help(void)
{
	if (chosen) {
		print_synopsis("Usage: latrctl ", chosen);
		printf("\n%s.\n", chosen->summary);
		if (chosen->details)
			printf("\n%s", chosen->details);
	} else {
		print_overview();
	}
	flush_output();
	exit(EXIT_OK);
}

static void __attribute__((noreturn)) refuse_option(const char *word)
{
	bool is_letter = optopt && strncmp(word, "--", 2);

	if (chosen && (is_letter ? optopt == 'j' : !strcmp(word, "--json")))
		die(EXIT_USAGE, "%s has no --json", chosen->name);
	if (is_letter)
		die(EXIT_USAGE, "unknown option '-%c'", optopt);
	die(EXIT_USAGE, "unknown option '%s'", word);
}

/*
 * getopt_long(), with --help, --version and every error dealt with. Start
 * @letters with '+' to stop at the first word that is not an option.
 */
int next_option(int argc, char **argv, const char *letters, const struct option *names)
{
	struct option all[32] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
	};
	bool in_order = *letters == '+';
	char *all_letters = text_of("%s:hV%s", in_order ? "+" : "", letters + in_order);
	int option;

	for (size_t i = 2; names && names->name && i < ARRAY_SIZE(all) - 1; i++)
		all[i] = *names++;
	option = getopt_long(argc, argv, all_letters, all, NULL);
	free(all_letters);

	switch (option) {
	case 'h':
		show_help();
	case 'V':
		puts("latrctl " VERSION);
		flush_output();
		exit(EXIT_OK);
	case ':':
		die(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
	case '?':
		refuse_option(argv[optind - 1]);
	}
	return option;
}

/* From here on, --help and the complaints about options are this command's. */
const struct command *choose_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (!strcmp(name, (*command)->name)) {
			chosen = *command;
			return chosen;
		}
	}
	die(EXIT_USAGE, "unknown command '%s'", name);
}

void no_more_arguments(int argc, char **argv)
{
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
}

/* For a command whose only argument is --json. Returns whether it was given. */
bool parse_json_only(int argc, char **argv)
{
	static const struct option names[] = { { "json", no_argument, NULL, 'j' }, {} };
	bool json = false;

	while (next_option(argc, argv, "j", names) != -1)
		json = true;
	no_more_arguments(argc, argv);
	return json;
}

/* @what names the value in the complaint, such as "the interval". */
double parse_seconds(const char *what, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		die(EXIT_USAGE, "%s must be from 0.01 to 86400 seconds, not '%s'", what, text);
	return seconds;
}

unsigned long parse_count(const char *what, const char *text, unsigned long least)
{
	unsigned long count;
	char *end;

	errno = 0;
	count = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || count < least)
		die(EXIT_USAGE, "%s must be a whole number from %lu up, not '%s'", what, least, text);
	return count;
}

/* @option is one of PACE_OPTIONS. */
void take_pace_option(struct pace *pace, int option, const char *value)
{
	if (option == 'j')
		pace->json = true;
	else if (option == 'i')
		pace->interval = parse_seconds("the interval", value);
	else
		pace->count = parse_count("the count", value, 1);
}

/* [INTERVAL [COUNT]], after the options. */
void take_pace_arguments(struct pace *pace, int argc, char **argv)
{
	if (optind < argc && !pace->interval)
		take_pace_option(pace, 'i', argv[optind++]);
	if (optind < argc && !pace->count)
		take_pace_option(pace, 'c', argv[optind++]);
	no_more_arguments(argc, argv);
}
