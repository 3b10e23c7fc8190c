// SPDX-License-Identifier: GPL-2.0
/* latrctl stats: every counter that the module has, in total or for each interval. */
#include <math.h>

#include "commands.h"
#include "stats/stats.h"
#include "util/json.h"

static void report(const struct counter *counter, bool json)
{
	struct json_object *all = json ? json_add_object(NULL, NULL) : NULL;

	for (; counter->name; counter++) {
		if (json)
			json_add_count(all, counter->name, counter->shown);
		else
			printf("%-24s %12llu\n", counter->name, counter->shown);
	}
	if (json)
		print_json(all, 0);
}

static void report_rules_json(const struct rule_counters *each)
{
	struct json_object *all = json_add_object(NULL, NULL), *rules = json_add_array(all, "rules");

	for (; each->rule; each++) {
		struct json_object *rule = json_add_object(rules, NULL);

		json_add_text(rule, "rule", each->rule);
		json_add_text(rule, "name", each->cgroup);
		for (const struct counter *counter = each->counters; counter->name; counter++)
			json_add_count(rule, counter->name, counter->shown);
	}
	print_json(all, 0);
}

/* A rule has a line of its own, so that the table fits a terminal. */
static void report_rules(const struct rule_counters *each)
{
	const struct counter *counter;

	if (!each->rule)
		puts("No rule names a cgroup. Add one with `latrctl enable --cgroup`, or a section in latr.conf.");
	for (counter = each->counters; counter->name; counter++)
		printf(" %10s%s", counter->name, counter[1].name ? "" : "\n");
	for (; each->rule; each++) {
		printf("%s %s\n", each->rule, terminal_text(each->cgroup));
		for (counter = each->counters; counter->name; counter++)
			printf(" %*llu", (int)fmax(10, strlen(counter->name)), counter->shown);
		putchar('\n');
	}
}

static void sleep_until(double seconds)
{
	struct timespec time = timespec_of(seconds);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		;
}

/* Since the call before. */
static unsigned long long new_shootdowns(void)
{
	static struct interrupts before;
	struct interrupts now = read_interrupts();
	unsigned long long count = interrupts_between(&before, &now, TLB_ROW);

	free(before.at);
	before = now;
	return count;
}

/* With no interval, one report of the totals. With no count, no end. */
static void watch(const struct pace *pace, bool by_rule)
{
	struct rule_counters *rules = by_rule ? sample_rules(NULL) : NULL, *before;
	bool on_terminal = !pace->json && isatty(STDOUT_FILENO);
	bool one_line = on_terminal && !by_rule && pace->interval;
	unsigned long count = pace->interval ? pace->count : 1;
	struct counter *counters = list_counters();
	double start = monotonic_seconds();

	sample_counters(counters);
	if (one_line)
		new_shootdowns();
	for (unsigned long done = 0; !count || done < count; done++) {
		if (pace->interval) {
			sleep_until(start + (done + 1) * pace->interval);
			sample_counters(counters);
			before = rules;
			rules = by_rule ? sample_rules(before) : NULL;
			free(before);
		}
		if (pace->interval && !one_line && !pace->json)
			printf("%sin the last %g s:\n", done ? "\n" : "", pace->interval);
		if (one_line)
			print_line(counters, new_shootdowns(), pace->interval);
		else if (by_rule)
			(pace->json ? report_rules_json : report_rules)(rules);
		else
			report(counters, pace->json);
		flush_output();
	}
	rules = on_terminal && !by_rule && !pace->interval ? sample_rules(NULL) : NULL;
	if (rules && rules->rule) {
		putchar('\n');
		report_rules(rules);
	}
}

/* A collector that reads the file meanwhile must not find half of it. */
static void export(const char *path)
{
	struct buffer metrics;

	open_buffer(&metrics);
	print_prometheus(metrics.file);
	close_buffer(&metrics);
	if (path)
		save_file(path, metrics.text);
	else
		fputs(metrics.text, stdout);
}

static int show_stats(int argc, char **argv)
{
	static const struct option names[] = {
		PACE_OPTIONS,
		{ "rules", no_argument, NULL, 'r' },
		{ "prometheus", no_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'o' },
		{}
	};
	const char *output = NULL;
	bool prometheus = false, by_rule = false;
	struct pace pace = {};
	int option;

	while ((option = next_option(argc, argv, PACE_LETTERS, names)) != -1) {
		if (option == 'p')
			prometheus = true;
		else if (option == 'r')
			by_rule = true;
		else if (option == 'o')
			output = optarg;
		else
			take_pace_option(&pace, option, optarg);
	}
	take_pace_arguments(&pace, argc, argv);
	if (pace.count && !pace.interval)
		die(EXIT_USAGE, "a count needs an interval");
	if (prometheus && (pace.json || pace.interval))
		die(EXIT_USAGE, "--prometheus prints totals once, and takes no --json or interval");
	if (output && !prometheus)
		die(EXIT_USAGE, "--output is for --prometheus");

	/* Without the module too, or the file would go on saying that latr is enabled. */
	if (prometheus)
		export(output);
	require_module();
	if (!prometheus)
		watch(&pace, by_rule);
	return EXIT_OK;
}

const struct command stats_command = {
	.name = "stats",
	.run = show_stats,
	.arguments = "[--json | --prometheus] [INTERVAL [COUNT]]",
	.summary = "Show the counters since load, or for each interval",
	.details =
	"  -j, --json              Print one JSON object per report\n"
	"  -i, --interval SECONDS  The same as INTERVAL\n"
	"  -c, --count REPORTS     The same as COUNT: stop after this many intervals\n"
	"  --rules                 The main counters of each rule that names a cgroup\n"
	"  --prometheus            Print the counters and settings as Prometheus metrics\n"
	"  --output FILE           With --prometheus: replace FILE in one step, for\n"
	"                          node_exporter's textfile collector\n"
	"\n"
	"On a terminal each INTERVAL is one line of rates. A pipe gets every counter.\n",
};
