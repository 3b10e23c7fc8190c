// SPDX-License-Identifier: GPL-2.0
/*
 * latrctl: find the command that was named, and run it.
 *
 * The source has these layers. A file includes headers of its own folder and of lower layers.
 *
 *   4  main.c                        The table of commands
 *   3  ab/, control/, doctor/,       The commands
 *      stats/, top/, verify.c
 *   2  config/, trial/               The configuration file; starting a command
 *   1  module/                       The module's settings, counters, scopes and leases
 *   0  util/                         Options, messages and files
 */
#include <string.h>

#include "ab/ab.h"
#include "control/apply.h"
#include "control/enable.h"
#include "control/rings.h"
#include "control/run.h"
#include "control/status.h"
#include "doctor/doctor.h"
#include "stats/stats.h"
#include "top/top.h"
#include "util/util.h"
#include "verify.h"

static const struct command *const commands[] = {
	&status_command,
	&top_command,
	&doctor_command,
	&verify_command,
	&run_command,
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
	while (next_option(argc, argv, "+" PACE_LETTERS, pace_options) != -1)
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
