/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A survey is the shootdowns of one interval, by process and cause.
 *
 * A shootdown is a flush that interrupted other CPUs, and an IPI is one such CPU. A shootdown is
 * removable if a feature of latr would avoid it, and is not already on for its sender.
 */
#ifndef LATRCTL_TOP_SURVEY_H
#define LATRCTL_TOP_SURVEY_H

#include <stdbool.h>
#include <stddef.h>

#include "module/module.h"
#include "top/cause.h"
#include "top/name.h"
#include "top/settings.h"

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
};

struct survey {
	struct target filter;		/* the senders that count */
	const struct settings *settings;
	double seconds;
	struct breakdown counts;
	struct sender *senders;		/* the busiest first */
	size_t nr_senders;
	unsigned long long latr_avoided, latr_sent;	/* IPIs, on the whole machine */
};

void add_tally(struct tally *sum, const struct tally *more);
void clear_survey(struct survey *survey);
void add_to_survey(struct survey *survey, const char *entry, unsigned long long value);
void sort_survey(struct survey *survey);
int rank_causes(const struct breakdown *counts, enum cause *order);
double share(unsigned long long part, unsigned long long whole);

#endif /* LATRCTL_TOP_SURVEY_H */
