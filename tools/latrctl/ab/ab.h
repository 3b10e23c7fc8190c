/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One experiment of latrctl ab, from its options to its results.
 *
 * A run is one execution of the command, or one fixed period, on one side: stock or latr.
 * A pair is a run of each side. A metric is a number that every run yields. The goals are the
 * metrics that the user cares about: those from --metric, and time. They alone decide the
 * outcome; the others, such as IPIs, only explain it.
 */
#ifndef LATRCTL_AB_H
#define LATRCTL_AB_H

#include <regex.h>

#include "trial.h"
#include "util/json.h"

enum side { STOCK, LATR, NR_SIDES };

#define MAX_RUNS	10000
#define MAX_OUTPUTS	8
/* An idle machine's own. */
#define STRAY_IPIS_PER_SECOND 20
/* A service that uses less of one CPU than this is idle. */
#define IDLE_SHARE	0.002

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
	struct interval shown[NR_SIDES];	/* the means that @percent compares, which may be geometric */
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
	double time_limit;		/* seconds, with --until-decided or for tune; else 0 */
	double confidence, threshold, margin;	/* in percent */
	int nr_outputs;
	bool json, fail_on_regression;
	const char *html;
	const char *name, *stage;	/* from tune, for the progress: of the second side, and of these runs */
	bool needs_no_projection;	/* leave @runs_needed alone, which takes long to work out */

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

#define for_each_metric(each, ab) \
	for (const struct metric *each = next_metric(ab, NULL); each; each = next_metric(ab, each))

/* How a metric's values are printed. */
struct scale {
	double divisor;
	int decimals;
	const char *suffix;
};

/* options.c. Its parser serves tune too, which has these options of ab's. */
#define EXPERIMENT_HELP \
	"  --confidence PCT   Of each interval; default 99\n" \
	"  --threshold PCT    A smaller change is negligible; default 1\n" \
	"  --margin PCT       Say \"unchanged\" only if a change this large is ruled out;\n" \
	"                     default 5\n" \
	"  -j, --json         Print JSON instead of a table\n" \
	"  --html FILE        Also write a report with plots\n" \
	"\n" \
	"To compare numbers in the command's output; repeat for each:\n" \
	"  --metric REGEX     The one in parentheses, or else the one after the match\n" \
	"  --name NAME        What to call the --metric before it\n" \
	"  --better WAY       Whether `higher` or `lower` is better for it\n" \
	"  --unit UNIT        Convert it, a time whose unit varies, to ns, us, ms or s\n" \
	"\n" \
	"To switch latr for something that is running already:\n" \
	"  --cgroup PATH, --pid PID, --system\n" \
	"                     The service. A COMMAND is then its load generator\n" \
	"  --period SECONDS   With no COMMAND, the length of each run; default 10\n"

void parse_experiment(struct experiment *ab, int argc, char **argv);

/* runs.c */
void prepare_experiment(struct experiment *ab, int lease);
bool run_once(struct experiment *ab, int lease, long pair, enum side side);
void run_pairs(struct experiment *ab, int lease);

/* measure.c */
void watch_interruptions(void);
bool settle(struct experiment *ab, double seconds);
bool measure(struct experiment *ab, enum side side, double values[NR_METRICS]);

/* output.c */
void compile_pattern(struct metric *metric);
double seconds_in(const char *unit);
double metric_in_output(struct metric *metric, int output);
void show_end_of_output(int output);

/* statistics.c */
struct interval interval_of(struct estimate estimate);
const struct metric *next_metric(const struct experiment *ab, const struct metric *metric);
void analyse(struct experiment *ab);
bool is_change(const struct metric *metric);

/* words.c and conclusions.c. The names in their text are raw. */
extern const char *const side_names[NR_SIDES], *const verdict_names[], *const outcome_names[];
struct scale scale_of(const struct metric *metric);
char *describe_subject(const struct experiment *ab);
char *describe_method(const struct experiment *ab);
char *describe_estimate(const struct metric *metric, enum side side);
char *describe_change(const struct metric *metric);
const char *describe_verdict(const struct metric *metric);
const char *side_name(const struct experiment *ab, enum side side);
char *describe_duration(double seconds);
char *list_metrics(const struct experiment *ab, bool goals, unsigned int outcomes);
unsigned long long counter_rise(const struct experiment *ab, const char *name);
char **conclusions(const struct experiment *ab);

/* print.c, html.c and plot.c */
#define TABLE_COLUMNS 5
void print_table(const char *cells[][TABLE_COLUMNS], int rows);
void print_comparison(const struct experiment *ab);
void print_sentences(char **sentences);
struct json_object *add_interval(struct json_object *parent, const char *key, struct interval interval);
struct json_object *add_experiment(struct json_object *parent, const char *key, const struct experiment *ab);
void begin_report(FILE *file, const char *title, const char *subject, enum outcome outcome, char **sentences);
void report_comparison(FILE *file, const struct experiment *ab);
char *html_report(const struct experiment *ab);
char *html_text(const char *text);
void plot_changes(FILE *file, const struct experiment *ab);
void plot_runs(FILE *file, const struct experiment *ab, const struct metric *metric);

#endif /* LATRCTL_AB_H */
