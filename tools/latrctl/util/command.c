// SPDX-License-Identifier: GPL-2.0
/* The help, and the options that every command has. */
#include <stdlib.h>
#include <string.h>

#include "util/command.h"
#include "util/macros.h"
#include "util/output.h"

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
