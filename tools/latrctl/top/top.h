/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATRCTL_TOP_H
#define LATRCTL_TOP_H

#include <stdbool.h>
#include <stddef.h>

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

/* A shootdown is a flush that interrupted other CPUs, and an IPI is one such CPU. */
struct tally {
	unsigned long long shootdowns, ipis, wait_ns, removable;
};

struct breakdown {
	struct tally all, by_cause[NR_CAUSES];
};

struct sender {
	unsigned int pid;
	char name[16];
	struct breakdown counts;
};

/* What happened in one interval. */
struct survey {
	double seconds;
	struct breakdown counts;
	struct sender *senders;		/* the busiest first */
	size_t nr_senders;
	enum { LATR_ABSENT, LATR_OFF, LATR_ON } latr;
	unsigned long long latr_avoided, latr_sent;
};

/* top_cause.c: a stack has a frame on each line, the innermost first. */
extern const char *const cause_names[NR_CAUSES];
enum cause find_cause(const char *stack, unsigned int hints, bool *removable);

/* top_trace.c: every failure exits. */
extern const char top_program[];
void tracer_start(void);
int tracer_descriptor(void);
void tracer_listen(void);
void tracer_collect(struct survey *survey);

/* top_view.c */
void print_survey(const struct survey *survey, int rows, int columns, bool live);
void print_survey_json(const struct survey *survey);

#endif /* LATRCTL_TOP_H */
