// SPDX-License-Identifier: GPL-2.0
/* latrctl stats: every counter that the module has, in total or for each interval. */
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
static void watch(const struct pace *pace)
{
	struct counter *counters = list_counters();
	bool one_line = !pace->json && isatty(STDOUT_FILENO);
	double start = monotonic_seconds();

	sample_counters(counters);
	if (!pace->interval) {
		report(counters, pace->json);
		return;
	}
	if (one_line)
		new_shootdowns();
	for (unsigned long done = 0; !pace->count || done < pace->count; done++) {
		sleep_until(start + (done + 1) * pace->interval);
		sample_counters(counters);
		if (one_line) {
			print_line(counters, new_shootdowns(), pace->interval);
		} else {
			if (!pace->json)
				printf("%sin the last %g s:\n", done ? "\n" : "", pace->interval);
			report(counters, pace->json);
		}
		flush_output();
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
		{ "prometheus", no_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'o' },
		{}
	};
	const char *output = NULL;
	bool prometheus = false;
	struct pace pace = {};
	int option;

	while ((option = next_option(argc, argv, PACE_LETTERS, names)) != -1) {
		if (option == 'p')
			prometheus = true;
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
		watch(&pace);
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
	"  --prometheus            Print the counters and settings as Prometheus metrics\n"
	"  --output FILE           With --prometheus: replace FILE in one step, for\n"
	"                          node_exporter's textfile collector\n"
	"\n"
	"On a terminal each INTERVAL is one line of rates. A pipe gets every counter.\n",
};
