/* SPDX-License-Identifier: GPL-2.0 */
/*
 * latrctl tune finds the configuration that suits a workload best. A candidate is one configuration,
 * with an experiment of ab's that compares it with stock. There are three stages:
 *
 *   Look     A few single runs show by their counters which candidates could matter (look.c).
 *   Race     Each round runs stock and every candidate once, and drops those that are behind (tune.c).
 *   Confirm  The best of several looks better than it is. So the winner meets stock again on fresh
 *            runs, and only those decide whether it helps.
 */
#ifndef LATRCTL_TUNE_H
#define LATRCTL_TUNE_H

#include "ab/ab.h"

#define MAX_CANDIDATES	10
/* Of the race's intervals. A mistake there can cost some gain, but cannot invent one. */
#define RACE_CONFIDENCE	95

struct candidate {
	struct experiment race;		/* which has its name and its trial */
	unsigned long dropped_after;	/* rounds, or 0 while it is in the race */
};

struct tuning {
	struct experiment request;	/* the options, and the look at stock */
	int lease, interrupted_by;	/* SIGALRM means that the time is up */
	double deadline;
	struct candidate candidates[MAX_CANDIDATES];	/* the simplest first */
	size_t nr_candidates;
	bool idle;			/* the service did nothing during the look */
	bool few_defaults;		/* the operator has latr on, but not every default feature */
	const struct candidate *least;	/* the one with the default features, if those found work */
	/* Cures that the look suggests, and that cannot be tried here. */
	bool too_large, huge_pages_hinder, faults_often;
	const struct candidate *winner;
	struct experiment confirmation;	/* of the winner */
	enum outcome outcome;		/* BETTER, SAME if nothing helps, or INCONCLUSIVE */
};

#define for_each_candidate(each, tuning) \
	for (__auto_type each = (tuning)->candidates; each < (tuning)->candidates + (tuning)->nr_candidates; each++)

/* The goal by which candidates are ranked: the first --metric, or else time. */
static inline const struct metric *main_goal(const struct experiment *ab)
{
	return &ab->metrics[ab->nr_outputs ? 0 : ab->command ? TIME : CPU];
}

/* look.c. Those that return a truth return false if they were interrupted. */
struct experiment experiment_with(const struct tuning *tuning, struct trial trial);
bool run_for(struct tuning *tuning, struct experiment *ab, long pair, enum side side);
bool look(struct tuning *tuning);

/* report.c */
void report_tuning(const struct tuning *tuning);

#endif /* LATRCTL_TUNE_H */
