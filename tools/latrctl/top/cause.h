/* SPDX-License-Identifier: GPL-2.0 */
/* Why the kernel sent a shootdown, judged from its stack. */
#ifndef LATRCTL_TOP_CAUSE_H
#define LATRCTL_TOP_CAUSE_H

#include <stdbool.h>

enum cause {
	CAUSE_MUNMAP,
	CAUSE_MADVISE,
	CAUSE_NUMA,
	CAUSE_RECLAIM,
	CAUSE_MIGRATE,
	CAUSE_KSM,
	CAUSE_MPROTECT,
	CAUSE_COW,
	CAUSE_MADV_FREE,
	CAUSE_MREMAP,
	CAUSE_MMAP,
	CAUSE_BRK,
	CAUSE_FORK,
	CAUSE_EXIT,
	CAUSE_WRITEBACK,
	CAUSE_HUGE_PAGE,
	CAUSE_OTHER,
	NR_CAUSES,
};

/* What the tracer knows of a shootdown that its stack does not show. */
#define HINT_SMALL_PURGE	1
#define HINT_MADV_FREE		2
#define HINT_NOTIFIER		4

/* A stack has a frame on each line, the innermost first. */
extern const char *const cause_names[NR_CAUSES];
enum cause find_cause(const char *stack, unsigned int hints, bool *removable);

#endif /* LATRCTL_TOP_CAUSE_H */
