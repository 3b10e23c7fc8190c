/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files of latrctl top share.
 *
 * A survey is the shootdowns of one interval, by process and cause.
 *
 * A shootdown is a flush that interrupted other CPUs, and an IPI is one such CPU. A shootdown is
 * removable if a feature of latr would avoid it, and is not already on for its sender.
 */
#ifndef LATRCTL_TOP_H
#define LATRCTL_TOP_H

#include "module/module.h"

/* predict.c. A stack has a frame on each line, the innermost first. */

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
	HINT_ZERO_PAGE	= 0x20,		/* a write replaces the shared zero page, as two have before */
	HINT_REFUSED	= 0x40,		/* latr fell back during this call */
	HINT_KTHREAD	= 0x80,
	HINT_WATCHED	= 0x100,	/* it is the process that --pid named, or descends from it */
	HINT_REPROTECTS	= 0x200,	/* the thread write-protected the range of its last purge */
	HINT_HUGE_PAGE	= 0x400,	/* the call has freed one, or a part of one */
	HINT_WASTEFUL	= 0x800,	/* avoiding it would probably cost more than it saves */
	HINT_BYSTANDER	= 0x1000,	/* it is only for an overlap with another, whose hints and flags these are */
};

#define HINT_BITS 16

struct shootdown {
	enum cause cause;
	const char *stack;
	unsigned int hints;
	unsigned long long flags;	/* the union of the vm_flags of the mappings in the call */
};

struct prediction {
	const char *feature;	/* the one that deals with such shootdowns, or NULL */
	const char *fallback;	/* why it would leave this one to the kernel, or NULL */
};

/* The feature that only those get who name it. */
#define OPT_IN_FEATURE "dontneed"

extern const char *const cause_names[NR_CAUSES];
const char *cause_word(enum cause cause);
enum cause find_cause(const char *stack, unsigned int hints);
struct prediction predict(const struct shootdown *shootdown);

/* settings.c */

enum latr_state { LATR_ABSENT, LATR_OFF, LATR_ON };

/* The most that latr takes. Without the module, its defaults. */
struct limits {
	unsigned long long purge_bytes, unmap_bytes;
};

struct settings {
	enum latr_state state;
	struct limits limits;
	bool lazy_at_any_cost;		/* the policy is `always` */
	struct scope scope;		/* the operator's; those of leases cannot be read */
	struct features on, unsupported;
};

unsigned long long module_number(const char *name);
const struct settings *current_settings(void);

/* survey.c */

#define NAME_BYTES 16

struct tally {
	unsigned long long shootdowns, ipis, wait_ns;
	unsigned long long removable, opt_in;	/* shootdowns; those that need OPT_IN_FEATURE */
};

struct breakdown {
	struct tally all, by_cause[NR_CAUSES];
};

struct fallback {
	char reason[32];
	bool observed;			/* the module said so, or else we predict it */
	unsigned long long count;	/* calls if it is observed, or else shootdowns */
};

/* Where in a program some shootdowns come from. */
struct origin {
	enum cause cause;
	char *mapping;			/* a file's name, or the kind of memory; NULL if it is unknown */
	char *frames;			/* the innermost first, each with a newline */
	unsigned long long count;
};

struct sender {
	unsigned int pid;
	char name[NAME_BYTES + 1];
	unsigned long long cgroup_id;
	char *cgroup;			/* NULL if it has been removed, or cgroup2 is not mounted */
	bool is_kthread;
	bool is_included, is_excluded;	/* by the operator's scope */
	struct breakdown counts;
	struct fallback *fallbacks;	/* the commonest first */
	size_t nr_fallbacks;
	struct origin *origins;		/* with --stacks, and in the same order */
	size_t nr_origins;
};

struct survey {
	struct target filter;		/* the senders that count */
	const struct settings *settings;
	double seconds;
	struct breakdown counts;
	struct sender *senders;		/* the busiest first */
	size_t nr_senders;
	unsigned long long latr_avoided, latr_sent;	/* IPIs, on the whole machine */
	unsigned long long faults;			/* likewise */
};

void add_tally(struct tally *sum, const struct tally *more);
void clear_survey(struct survey *survey);
void add_to_survey(struct survey *survey, const char *key, unsigned long long value);
void add_fallbacks(struct survey *survey, const char *key, unsigned long long count);
struct sender *busiest_with(struct survey *survey, unsigned int pid);
_Noreturn void refuse_key(const char *key);
void sort_survey(struct survey *survey);
int rank_causes(const struct breakdown *counts, enum cause *order);
double share(unsigned long long part, unsigned long long whole);

/* stacks.c */

void add_stack(struct survey *survey, char *key, unsigned long long count);
void fold_stacks(FILE *file, const struct survey *survey);

/* tracer.c. Every failure exits. */

extern const char top_program[];	/* the text of top.bt */

bool tracer_suits(const struct settings *settings);
void tracer_start(const struct settings *settings, pid_t watched, bool stacks);
void tracer_stop(void);
int tracer_descriptor(void);
void tracer_listen(void);
void tracer_collect(struct survey *survey);

/* advice.c */

/* A fallback is a call that latr leaves to the kernel. This is its reason, in words. */
struct reason {
	const char *name;	/* of the module's counter, without "fallback_" */
	const char *why;	/* completes "because" */
	const char *cure;	/* a sentence, or NULL if there is none */
};

/* New allocations. The names in them are raw. */
struct advice {
	char *finding;	/* whole sentences */
	char *command;	/* the one to try, or NULL if there is nothing to gain */
};

const struct reason *find_reason(const char *name);
struct advice advise(const struct survey *survey);

/* view.c and json.c */

struct page {
	int rows_left;		/* a live page drops what does not fit */
	int rows_kept;		/* of those, for the end of the page */
	int columns;		/* 0 if there is no terminal */
	bool live;
};

void print_survey(const struct survey *survey, struct page *page);
void print_survey_json(const struct survey *survey);

#endif /* LATRCTL_TOP_H */
