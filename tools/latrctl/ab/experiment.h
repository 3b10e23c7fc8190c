/* SPDX-License-Identifier: GPL-2.0 */
/* One experiment of latrctl ab, from its options to its results. */
#ifndef LATRCTL_AB_EXPERIMENT_H
#define LATRCTL_AB_EXPERIMENT_H

#include <regex.h>
#include <stdbool.h>

#include "module/counters.h"
#include "module/target.h"
#include "trial/trial.h"

enum side { STOCK, LATR, NR_SIDES };

enum metric_id { OUTPUT, TIME, CPU, IPIS, SHOOTDOWNS, PEAK_RSS, NR_METRICS };

enum verdict { NOISE, NEGLIGIBLE, LOWER, HIGHER };

/* A mean, and half the width of its confidence interval. */
struct estimate {
	double mean, margin;
};

struct interval {
	double mean, low, high;
};

struct metric {
	const char *key, *label;
	const char *unit;		/* "s", "bytes", or any other text */
	bool is_count;
	double *samples[NR_SIDES];	/* one for each pair; NULL if it is not measured */
	struct estimate of[NR_SIDES];
	struct estimate difference;	/* latr minus stock */
	struct interval percent;	/* the change; NAN if stock's mean is 0 */
	enum verdict verdict;
};

struct experiment {
	/* What was asked for. */
	struct trial trial;
	char **command;			/* NULL for fixed periods */
	bool has_service;		/* or else the command itself is under test */
	struct target target;
	double period;
	unsigned long runs, warmups;
	double confidence, threshold;	/* both in percent */
	const char *pattern;		/* of the metric in the output, or NULL */
	regex_t regex;

	/* What came of it. */
	char *subject;
	unsigned long pairs;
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
