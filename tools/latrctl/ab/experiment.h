/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One experiment of latrctl ab, from its options to its results.
 *
 * A run is one execution of the command, or one fixed period, on one side: stock or latr.
 * A pair is a run of each side. A metric is a number that every run yields. The goals are the
 * metrics that the user cares about: those from --metric, and time. They alone decide the
 * outcome; the others, such as IPIs, only explain it.
 */
#ifndef LATRCTL_AB_EXPERIMENT_H
#define LATRCTL_AB_EXPERIMENT_H

#include <regex.h>
#include <stdbool.h>

#include "module/module.h"
#include "trial/trial.h"

enum side { STOCK, LATR, NR_SIDES };

#define MAX_RUNS	10000
#define MAX_OUTPUTS	8

/* The first MAX_OUTPUTS are those that --metric finds in the command's output. */
enum metric_id { TIME = MAX_OUTPUTS, CPU, IPIS, SHOOTDOWNS, PEAK_RSS, NR_METRICS };

/* What the samples show. As a metric's better direction, NOISE means that it has none. */
enum verdict { NOISE, NEGLIGIBLE, LOWER, HIGHER };

/*
 * What that means for the user. CHANGED is a change in a metric with no better direction. An
 * experiment has the last of its goals' outcomes in this order, or MIXED if one is BETTER and
 * one WORSE.
 */
enum outcome { SAME, INCONCLUSIVE, BETTER, CHANGED, WORSE, MIXED };

/* A mean, and half the width of its confidence interval. */
struct estimate {
	double mean, margin;
};

struct interval {
	double mean, low, high;
};

struct metric {
	const char *key, *label;	/* in JSON, and for people; the label is raw */
	const char *unit;		/* "s", "bytes", or any other text */
	bool is_count, is_goal;
	enum verdict better;

	/* Only for a metric in the output. */
	const char *pattern;
	regex_t regex;
	bool converts_times;		/* to @unit, which --unit gave */

	double *samples[NR_SIDES];	/* one for each pair; NULL if it is not measured */
	struct estimate of[NR_SIDES];
	struct estimate difference;	/* latr minus stock */
	struct interval percent;	/* the change; NAN if stock's mean is 0 */
	enum verdict verdict;
	enum outcome outcome;
};

struct experiment {
	/* What was asked for. */
	struct trial trial;
	char **command;			/* NULL for fixed periods */
	bool has_service;		/* or else the command itself is under test */
	struct target target;
	double period;
	unsigned long runs, warmups;
	double time_limit;		/* seconds, with --until-decided; else 0 */
	double confidence, threshold, margin;	/* in percent */
	int nr_outputs;
	bool json, fail_on_regression;
	const char *html;

	/* What came of it. */
	char *subject;
	unsigned long pairs;
	double pair_seconds;		/* what one has taken on average, with the switching */
	unsigned long looks, pairs_seen;	/* how often analyse() has judged, and on how many */
	enum outcome outcome;
	unsigned long runs_needed;	/* to decide every goal: 0 if it is, or up to MAX_RUNS + 1 */
	int interrupted_by;
	char *features[NR_SIDES];	/* those that were on, for anyone; NULL with no lease */
	struct counter *counters;	/* the total of each is its rise in latr's runs */
	struct metric metrics[NR_METRICS];
};

/* Stock goes first in every second pair, so that a drift favours neither side. */
static inline enum side side_at(long pair, int turn)
{
	return (pair + turn) & 1 ? LATR : STOCK;
}

#endif /* LATRCTL_AB_EXPERIMENT_H */
