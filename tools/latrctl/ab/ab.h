/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl ab: one experiment, from its options to its report. */
#ifndef AB_H
#define AB_H

#include <regex.h>

#include "module/counters.h"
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

#define for_each_metric(each, ab) \
	for (const struct metric *each = next_metric(ab, NULL); each; each = next_metric(ab, each))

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

/* ab_measure.c */
void watch_interruptions(void);
bool settle(struct experiment *ab, double seconds);
bool measure(struct experiment *ab, enum side side, double values[NR_METRICS]);

/* ab_output.c */
void compile_pattern(struct experiment *ab);
double metric_in_output(struct experiment *ab, int output);
void show_end_of_output(int output);

/* ab_service.c */
struct members {
	pid_t *pids;
	size_t count;
};

void list_members(const struct target *target, struct members *members);
double service_cpu_seconds(const struct target *target, const struct members *members);
double service_rss_bytes(const struct members *members);

/* ab_statistics.c */
struct interval interval_of(struct estimate estimate);
const struct metric *next_metric(const struct experiment *ab, const struct metric *metric);
void analyse(struct experiment *ab);
bool is_change(const struct metric *metric);

/* ab_words.c. The names in this text are raw. */
extern const char *const side_names[NR_SIDES], *const verdict_names[];

/* How a metric's values are printed. */
struct scale {
	double divisor;
	int decimals;
	const char *suffix;
};

struct scale scale_of(const struct metric *metric);
char *describe_subject(const struct experiment *ab);
char *describe_method(const struct experiment *ab);
char *describe_estimate(const struct metric *metric, enum side side);
char *describe_change(const struct metric *metric);
char **conclusions(const struct experiment *ab);

/* ab_print.c */
void print_ab_table(const struct experiment *ab);
void print_ab_json(const struct experiment *ab);

/* ab_html.c */
char *html_text(const char *text);
char *html_report(const struct experiment *ab);

/* ab_plot.c */
void plot_changes(FILE *file, const struct experiment *ab);
void plot_runs(FILE *file, const struct experiment *ab, const struct metric *metric);

#endif /* AB_H */
