/* SPDX-License-Identifier: GPL-2.0 */
/* Start a command, and collect it and its descendants. */
#ifndef LATRCTL_TRIAL_CHILD_H
#define LATRCTL_TRIAL_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* A child's wait status, and what it and the orphans that ended before it have used. */
struct ending {
	int status;
	double cpu_seconds;
	double peak_rss_bytes;	/* of the largest process */
};

void watch_signals(const sigset_t *signals);
pid_t fork_child(void);
void execute(char **command) __attribute__((noreturn));
bool reap(pid_t child, struct ending *ending);
void die_of(int signal_number) __attribute__((noreturn));

#endif /* LATRCTL_TRIAL_CHILD_H */
