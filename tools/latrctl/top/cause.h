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
	CAUSE_LATR,
	CAUSE_OTHER,
	NR_CAUSES,
};

/* What the tracer knows of a shootdown that its stack does not show. top.bt has these numbers. */
enum hint {
	HINT_MUNMAP	= 0x1,
	HINT_PURGE	= 0x2,		/* MADV_DONTNEED */
	HINT_MADV_FREE	= 0x4,
	HINT_TOO_LARGE	= 0x8,		/* for latr's present limits */
	HINT_NOTIFIER	= 0x10,
	HINT_ZERO_PAGE	= 0x20,		/* a write replaces the shared zero page */
	HINT_REFUSED	= 0x40,		/* latr fell back during this call */
	HINT_KTHREAD	= 0x80,
	HINT_WATCHED	= 0x100,	/* it is the process that --pid named, or descends from it */
	HINT_REPROTECTS	= 0x200,	/* the thread write-protected the range of its last purge */
	HINT_HUGE_PAGE	= 0x400,	/* the call has freed one, or a part of one */
	HINT_WASTEFUL	= 0x800,	/* avoiding it would probably cost more than it saves */
};

#define HINT_BITS 16

/* A stack has a frame on each line, the innermost first. */
extern const char *const cause_names[NR_CAUSES];
bool passes_through(const char *stack, const char *names);
enum cause find_cause(const char *stack, unsigned int hints);

#endif /* LATRCTL_TOP_CAUSE_H */
