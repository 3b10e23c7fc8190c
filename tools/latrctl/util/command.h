/* SPDX-License-Identifier: GPL-2.0 */
/* What a command is, and the options that every command has. */
#ifndef LATRCTL_UTIL_COMMAND_H
#define LATRCTL_UTIL_COMMAND_H

#include <getopt.h>

struct command {
	const char *name;
	const char *arguments;	/* what follows the name, or NULL */
	const char *summary;	/* one line, for `latrctl --help` */
	const char *details;	/* whole lines, for `latrctl NAME --help`, or NULL */
	/* argv[0] is the name. Returns the exit status. Call require_module() if you need it. */
	int (*run)(int argc, char **argv);
};

/* @list ends with NULL, and the help keeps its order. */
void offer_commands(const struct command *const *list);
const struct command *choose_command(const char *name);
_Noreturn void show_help(void);
int next_option(int argc, char **argv, const char *letters, const struct option *names);

#endif /* LATRCTL_UTIL_COMMAND_H */
