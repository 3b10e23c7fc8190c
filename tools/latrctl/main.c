// SPDX-License-Identifier: GPL-2.0
/*
 * latrctl: find the command that was named, and run it.
 *
 * A command is one file, or a folder with one header. It may use what is listed below it here.
 *
 *   ab/, apply/         Experiments, and the configuration file, which tune needs too
 *   status.c, trial.c   What commands print after a change; what run and ab give a command
 *   module/             The module's settings, counters, scopes and leases
 *   util/               Options, messages, files, JSON and child processes
 */
#include "commands.h"
#include "verify.h"

static const struct command *const commands[] = {
	&status_command,
	&top_command,
	&doctor_command,
	&verify_command,
	&run_command,
	&tune_command,
	&ab_command,
	&enable_command,
	&disable_command,
	&apply_command,
	&stats_command,
	&rings_command,
	NULL
};

/* The index of the command's name, or argc. Only these options may come before it. */
static int skip_leading_options(int argc, char **argv)
{
	static const struct option names[] = { PACE_OPTIONS, {} };

	while (next_option(argc, argv, "+" PACE_LETTERS, names) != -1)
		;
	return optind;
}

int main(int argc, char **argv)
{
	const struct command *chosen;
	int at, status;

	offer_commands(commands);
	at = skip_leading_options(argc, argv);
	if (at < argc && !strcmp(argv[at], "help")) {
		if (at + 1 < argc)
			choose_command(argv[at + 1]);
		show_help();
	}
	chosen = choose_command(at < argc ? argv[at] : "status");

	/* The command sees its name, then the options from both sides of it. */
	if (at < argc)
		memmove(argv + at, argv + at + 1, (argc-- - at) * sizeof(*argv));
	argv[0] = (char *)chosen->name;
	optind = 0;

	status = chosen->run(argc, argv);
	flush_output();
	return status;
}
