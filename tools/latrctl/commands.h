/* SPDX-License-Identifier: GPL-2.0 */
/* The commands. Each is defined in the file or folder of its name; disable is in enable.c. */
#ifndef LATRCTL_COMMANDS_H
#define LATRCTL_COMMANDS_H

#include "util/util.h"

extern const struct command ab_command, apply_command, disable_command, doctor_command,
	enable_command, rings_command, run_command, stats_command, status_command, top_command, tune_command;

/* From status.c: what is on and for whom, as a command shows it after a change. */
void print_outcome(void);

#endif /* LATRCTL_COMMANDS_H */
