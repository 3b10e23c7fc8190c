// SPDX-License-Identifier: GPL-2.0
/* The result of latrctl ab on standard output: a table, or JSON. */
#include <math.h>
#include <string.h>

#include "ab/conclusions.h"
#include "ab/experiment.h"
#include "ab/print.h"
#include "ab/statistics.h"
#include "ab/words.h"
#include "module/module.h"

#define COLUMNS 5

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

/* @before is the JSON that comes before it. */
static void print_number(const char *before, double value)
{
	fputs(before, stdout);
	if (isfinite(value))
		printf("%.12g", value);
	else
		fputs("null", stdout);
}

static void print_strings(const char *key, char **strings)
{
	printf(", \"%s\": [", key);
	for (char **string = strings; string && *string; string++) {
		fputs(string == strings ? "" : ", ", stdout);
		print_json_string(*string);
	}
	putchar(']');
}

static void print_interval(const char *key, struct interval interval, const double *samples,
			   size_t count)
{
	printf(", \"%s\": ", key);
	print_number("{\"mean\": ", interval.mean);
	print_number(", \"low\": ", interval.low);
	print_number(", \"high\": ", interval.high);
	for (size_t i = 0; i < count; i++)
		print_number(i ? ", " : ", \"samples\": [", samples[i]);
	fputs(count ? "]}" : "}", stdout);
}

static void print_metrics(const struct experiment *ab)
{
	const char *before = "{";

	for_each_metric(metric, ab) {
		printf("%s\"%s\": {\"unit\": ", before, metric->key);
		print_json_string(metric->unit);
		fputs(", \"name\": ", stdout);
		print_json_string(metric->label);
		printf(", \"better\": %s",
		       metric->better ? text_of("\"%s\"", verdict_names[metric->better]) : "null");
		for (int side = 0; side < NR_SIDES; side++)
			print_interval(side_names[side], interval_of(metric->of[side]),
				       metric->samples[side], ab->pairs);
		print_interval("difference", interval_of(metric->difference), NULL, 0);
		print_interval("percent", metric->percent, NULL, 0);
		printf(", \"verdict\": \"%s\", \"outcome\": \"%s\"}", verdict_names[metric->verdict],
		       outcome_names[metric->outcome]);
		before = ", ";
	}
	putchar('}');
}

static void print_features(const char *key, const char *joined)
{
	char *rest = text_of("%s", joined ?: ""), *names[MAX_FEATURES + 1];
	size_t count = 0;

	while ((names[count] = strsep(&rest, ", ")))
		count += !!*names[count];
	print_strings(key, names);
}

void print_ab_json(const struct experiment *ab)
{
	const char *comma = "";
	bool changed = false;

	for_each_metric(metric, ab)
		changed |= is_change(metric);
	printf("{\"verdict\": \"%s\"", changed ? "changed" : "unchanged");
	printf(", \"outcome\": \"%s\", \"decided\": %s", outcome_names[ab->outcome],
	       ab->runs_needed ? "false" : "true");
	print_number(", \"runs_needed\": ",
		     ab->runs_needed && ab->runs_needed <= MAX_RUNS ? (double)ab->runs_needed : NAN);
	print_strings("summary", conclusions(ab));
	fputs(", \"subject\": ", stdout);
	print_json_string(ab->subject);
	print_strings("command", ab->command);
	print_number(", \"period\": ", ab->period ?: NAN);
	printf(", \"runs\": %lu, \"warmup\": %lu, \"confidence\": %g, \"threshold\": %g", ab->pairs,
	       ab->warmups, ab->confidence, ab->threshold);
	print_number(", \"margin\": ", ab->margin);
	print_number(", \"time_limit\": ", ab->time_limit ?: NAN);
	printf(", \"interrupted\": %s", ab->interrupted_by ? "true" : "false");
	print_features("features", ab->features[LATR]);
	print_features("features_on_for_others", ab->features[STOCK]);
	fputs(", \"metrics\": ", stdout);
	print_metrics(ab);

	fputs(", \"counters\": {", stdout);
	for (const struct counter *counter = ab->counters; counter && counter->name; counter++) {
		if (is_gauge(counter->name))
			continue;
		printf("%s\"%s\": %llu", comma, counter->name, counter->total);
		comma = ", ";
	}
	puts("}}");
}
