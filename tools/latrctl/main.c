// SPDX-License-Identifier: GPL-2.0
/* Find the command, and deal with the options that every command has. */
#include <stdlib.h>
#include <string.h>

#include "util/latrctl.h"

#define SUMMARY_COLUMN 20

static struct command *commands;
static const struct command *chosen;

void add_command(struct command *command)
{
	struct command **link = &commands;

	while (*link && (*link)->rank <= command->rank)
		link = &(*link)->next;
	command->next = *link;
	*link = command;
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
	for (const struct command *command = commands; command; command = command->next) {
		int column = print_synopsis("  ", command);

		if (column >= SUMMARY_COLUMN) {
			putchar('\n');
			column = 0;
		}
		printf("%*s%s\n", SUMMARY_COLUMN - column, "", command->summary);
	}
	puts("\n"
	     "Options:\n"
	     "  -h, --help        Show this help, or after a command, its options\n"
	     "  -V, --version     Show latrctl's version\n"
	     "\n"
	     "Exit status: 0 done, 1 failed or refused, 2 bad usage, 3 module not loaded,\n"
	     "4 not root.");
}

static void __attribute__((noreturn)) show_help(void)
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

static const struct command *find_command(const char *name)
{
	for (const struct command *command = commands; command; command = command->next)
		if (!strcmp(name, command->name))
			return command;
	die(EXIT_USAGE, "unknown command '%s'", name);
}

/* The index of the command's name, or argc. Only these options may come before it. */
static int skip_leading_options(int argc, char **argv)
{
	while (next_option(argc, argv, "+" PACE_LETTERS, pace_options) != -1)
		;
	return optind;
}

int main(int argc, char **argv)
{
	int at = skip_leading_options(argc, argv), status;

	if (at < argc && !strcmp(argv[at], "help")) {
		chosen = at + 1 < argc ? find_command(argv[at + 1]) : NULL;
		show_help();
	}
	chosen = find_command(at < argc ? argv[at] : "status");

	/* The command sees its name, then the options from both sides of it. */
	if (at < argc)
		memmove(argv + at, argv + at + 1, (argc-- - at) * sizeof(*argv));
	argv[0] = (char *)chosen->name;
	optind = 0;

	status = chosen->run(argc, argv);
	flush_output();
	return status;
}
