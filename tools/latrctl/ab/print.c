// SPDX-License-Identifier: GPL-2.0
/* The result of latrctl ab on standard output: a table, or JSON. */
#include <math.h>

#include "ab/ab.h"
#include "util/json.h"

#define COLUMNS	5
#define DIGITS	"%.12g"

void print_ab_table(const struct experiment *ab)
{
	const char *cells[NR_METRICS + 1][COLUMNS] = { { "", "stock", "latr", "change", "verdict" } };
	int widths[COLUMNS] = {}, rows = 1;

	for_each_metric(metric, ab) {
		const char **row = cells[rows++];

		row[0] = terminal_text(metric->label);
		row[1] = terminal_text(describe_estimate(metric, STOCK));
		row[2] = terminal_text(describe_estimate(metric, LATR));
		row[3] = terminal_text(describe_change(metric));
		row[4] = describe_verdict(metric);
	}
	for (int row = 0; row < rows; row++)
		for (int at = 0; at < COLUMNS; at++)
			widths[at] = fmax(widths[at], characters(cells[row][at]));

	printf("%s\n%s\n\n", terminal_text(ab->subject), describe_method(ab));
	for (int row = 0; row < rows; row++) {
		printf("%s%*s", cells[row][0], widths[0] - characters(cells[row][0]), "");
		for (int at = 1; at < COLUMNS - 1; at++)
			printf("%*s%s", 3 + widths[at] - characters(cells[row][at]), "", cells[row][at]);
		printf("   %s\n", cells[row][COLUMNS - 1]);
	}
	putchar('\n');
	for (char **sentence = conclusions(ab); *sentence; sentence++)
		puts(wrap_text(terminal_text(*sentence), LINE_WIDTH));
}

static struct json_object *add_interval(struct json_object *parent, const char *key, struct interval interval)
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

static void add_texts(struct json_object *parent, const char *key, char **texts)
{
	struct json_object *array = json_add_array(parent, key);

	while (texts && *texts)
		json_add_text(array, NULL, *texts++);
}

static void add_features(struct json_object *parent, const char *key, const char *joined)
{
	struct json_object *array = json_add_array(parent, key);

	for (char *name = strtok(text_of("%s", joined ?: ""), ", "); name; name = strtok(NULL, ", "))
		json_add_text(array, NULL, name);
}

void print_ab_json(const struct experiment *ab)
{
	struct json_object *report = json_add_object(NULL, NULL), *part;
	bool changed = false;

	for_each_metric(metric, ab)
		changed |= is_change(metric);
	json_add_text(report, "verdict", changed ? "changed" : "unchanged");
	json_add_text(report, "outcome", outcome_names[ab->outcome]);
	json_add_bool(report, "decided", !ab->runs_needed);
	json_add_number(report, "runs_needed", DIGITS,
			ab->runs_needed && ab->runs_needed <= MAX_RUNS ? (double)ab->runs_needed : NAN);
	add_texts(report, "summary", conclusions(ab));

	json_add_text(report, "subject", ab->subject);
	add_texts(report, "command", ab->command);
	json_add_number(report, "period", DIGITS, ab->period ?: NAN);
	json_add_count(report, "runs", ab->pairs);
	json_add_count(report, "warmup", ab->warmups);
	json_add_number(report, "confidence", "%g", ab->confidence);
	json_add_number(report, "threshold", "%g", ab->threshold);
	json_add_number(report, "margin", DIGITS, ab->margin);
	json_add_number(report, "time_limit", DIGITS, ab->time_limit ?: NAN);
	json_add_bool(report, "interrupted", ab->interrupted_by);
	add_features(report, "features", ab->features[LATR]);
	add_features(report, "features_on_for_others", ab->features[STOCK]);

	part = json_add_object(report, "metrics");
	for_each_metric(metric, ab)
		add_metric(part, metric, ab->pairs);
	part = json_add_object(report, "counters");
	for (const struct counter *counter = ab->counters; counter && counter->name; counter++)
		if (!is_gauge(counter->name))
			json_add_count(part, counter->name, counter->total);
	print_json(report, 0);
}
