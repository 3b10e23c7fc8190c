// SPDX-License-Identifier: GPL-2.0
/* The result of latrctl ab on standard output: a table, or JSON. */
#include <math.h>

#include "ab/ab.h"

#define DIGITS	"%.12g"

/* The first and the last column are flush left. The cells are raw. */
void print_table(const char *cells[][TABLE_COLUMNS], int rows)
{
	int widths[TABLE_COLUMNS] = {};

	for (int row = 0; row < rows; row++) {
		for (int at = 0; at < TABLE_COLUMNS; at++) {
			cells[row][at] = terminal_text(cells[row][at]);
			widths[at] = fmax(widths[at], characters(cells[row][at]));
		}
	}
	putchar('\n');
	for (int row = 0; row < rows; row++) {
		printf("%s%*s", cells[row][0], widths[0] - characters(cells[row][0]), "");
		for (int at = 1; at < TABLE_COLUMNS - 1; at++)
			printf("%*s%s", 3 + widths[at] - characters(cells[row][at]), "", cells[row][at]);
		printf("   %s\n", cells[row][TABLE_COLUMNS - 1]);
	}
	putchar('\n');
}

void print_comparison(const struct experiment *ab)
{
	const char *cells[NR_METRICS + 1][TABLE_COLUMNS] = { { "", "stock", side_name(ab, LATR), "change", "verdict" } };
	int rows = 1;

	for_each_metric(metric, ab) {
		const char **row = cells[rows++];

		row[0] = metric->label;
		row[1] = describe_estimate(metric, STOCK);
		row[2] = describe_estimate(metric, LATR);
		row[3] = describe_change(metric);
		row[4] = describe_verdict(metric);
	}
	puts(describe_method(ab));
	print_table(cells, rows);
}

void print_sentences(char **sentences)
{
	while (*sentences)
		puts(wrap_text(terminal_text(*sentences++), LINE_WIDTH));
}

struct json_object *add_interval(struct json_object *parent, const char *key, struct interval interval)
{
	struct json_object *object = json_add_object(parent, key);

	json_add_number(object, "mean", DIGITS, interval.mean);
	json_add_number(object, "low", DIGITS, interval.low);
	json_add_number(object, "high", DIGITS, interval.high);
	return object;
}

static void add_metric(struct json_object *parent, const struct metric *metric, size_t pairs)
{
	struct json_object *object = json_add_object(parent, metric->key);

	json_add_text(object, "unit", metric->unit);
	json_add_text(object, "name", metric->label);
	json_add_text(object, "better", metric->better ? verdict_names[metric->better] : NULL);
	for (int side = 0; side < NR_SIDES; side++) {
		struct json_object *of = add_interval(object, side_names[side], interval_of(metric->of[side]));
		struct json_object *samples = json_add_array(of, "samples");

		for (size_t i = 0; i < pairs; i++)
			json_add_number(samples, NULL, DIGITS, metric->samples[side][i]);
	}
	add_interval(object, "difference", interval_of(metric->difference));
	add_interval(object, "percent", metric->percent);
	json_add_text(object, "verdict", verdict_names[metric->verdict]);
	json_add_text(object, "outcome", outcome_names[metric->outcome]);
}

struct json_object *add_experiment(struct json_object *parent, const char *key, const struct experiment *ab)
{
	struct json_object *report = json_add_object(parent, key), *part;
	bool changed = false;

	for_each_metric(metric, ab)
		changed |= is_change(metric);
	json_add_text(report, "verdict", changed ? "changed" : "unchanged");
	json_add_text(report, "outcome", outcome_names[ab->outcome]);
	json_add_bool(report, "decided", !ab->runs_needed);
	json_add_number(report, "runs_needed", DIGITS,
			ab->runs_needed && ab->runs_needed <= MAX_RUNS ? (double)ab->runs_needed : NAN);
	if (!parent)
		json_add_texts(report, "summary", conclusions(ab));

	json_add_text(report, "subject", ab->subject);
	json_add_texts(report, "command", ab->command);
	json_add_number(report, "period", DIGITS, ab->period ?: NAN);
	json_add_count(report, "runs", ab->pairs);
	json_add_count(report, "warmup", ab->warmups);
	json_add_number(report, "confidence", "%g", ab->confidence);
	json_add_number(report, "threshold", "%g", ab->threshold);
	json_add_number(report, "margin", DIGITS, ab->margin);
	json_add_number(report, "time_limit", DIGITS, ab->time_limit ?: NAN);
	json_add_bool(report, "interrupted", ab->interrupted_by);
	json_add_words(report, "features", ab->features[LATR]);
	json_add_words(report, "features_on_for_others", ab->features[STOCK]);

	part = json_add_object(report, "metrics");
	for_each_metric(metric, ab)
		add_metric(part, metric, ab->pairs);
	part = json_add_object(report, "counters");
	for (const struct counter *counter = ab->counters; counter && counter->name; counter++)
		if (!is_gauge(counter->name))
			json_add_count(part, counter->name, counter->total);
	return report;
}
