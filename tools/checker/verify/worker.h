/* SPDX-License-Identifier: GPL-2.0 */
/* A worker is a new process of this program that runs one check or probe. */
#ifndef CHECKER_WORKER_H
#define CHECKER_WORKER_H

#include <stdbool.h>

#include "harness/test.h"

#define WORKER_NAME "latrctl-verify-worker"

/* A worker that was stopped, for its time limit or with the run, has the verdict NOT_SHOWN. */
struct work {
	enum verdict verdict;
	bool timed_out;
	char text[400];
};

/* The signal that has cut the run short, or 0. */
extern int ending_signal;

double seconds_now(void);
void prepare_for_workers(void);
struct work run_worker(const char *name);
_Noreturn void be_worker(int argc, char **argv);

#endif /* CHECKER_WORKER_H */
