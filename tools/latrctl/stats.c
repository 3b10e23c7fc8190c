// SPDX-License-Identifier: GPL-2.0
/* latrctl stats: every counter that the module has, in total or for each interval. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "counters.h"

#define NSEC_PER_SEC 1000000000L

struct options {
	bool json, prometheus;
	const char *output;
	double interval;	/* seconds, or 0 for one report of totals */
	unsigned long count;	/* of intervals, or 0 for no end */
};

/* These describe the present moment, so an interval does not subtract them. */
bool is_gauge(const char *name)
{
	size_t length = strlen(name);

	return !strcmp(name, "pending_states") ||
	       (length > 6 && !strcmp(name + length - 6, "_bytes"));
}

struct counter *list_counters(void)
{
	char **names = sysfs_list("stats");
	struct counter *counters;
	size_t count = 0;

	while (names[count])
		count++;
	counters = calloc(count + 1, sizeof(*counters));
	if (!counters)
		die(EXIT_FAILED, "out of memory");
	while (count--)
		counters[count].name = names[count];
	return counters;
}

void sample_counters(struct counter *counter)
{
	for (; counter->name; counter++) {
		unsigned long long now = sysfs_number("stats", counter->name);
		/* A counter falls only if the module was loaded again. */
		bool absolute = is_gauge(counter->name) || now < counter->total;

		counter->shown = absolute ? now : now - counter->total;
		counter->total = now;
	}
}

static void report(const struct counter *first, bool json)
{
	for (const struct counter *counter = first; counter->name; counter++) {
		if (json)
			printf("%s\"%s\": %llu", counter == first ? "{" : ", ", counter->name,
			       counter->shown);
		else
			printf("%-24s %12llu\n", counter->name, counter->shown);
	}
	if (json)
		puts("}");
}

static void sleep_past(struct timespec *time, double seconds)
{
	long long nsec = time->tv_nsec + (long long)(seconds * NSEC_PER_SEC);

	time->tv_sec += nsec / NSEC_PER_SEC;
	time->tv_nsec = nsec % NSEC_PER_SEC;
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, time, NULL) == EINTR)
		;
}

static void watch(const struct options *options)
{
	struct counter *counters = list_counters();
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	sample_counters(counters);
	if (!options->interval) {
		report(counters, options->json);
		return;
	}
	for (unsigned long done = 0; !options->count || done < options->count; done++) {
		sleep_past(&time, options->interval);
		sample_counters(counters);
		if (!options->json)
			printf("%sin the last %g s:\n", done ? "\n" : "", options->interval);
		report(counters, options->json);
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
		{ "json", no_argument, NULL, 'j' },
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "prometheus", no_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'o' },
		{}
	};
	struct options options = {};
	int option;

	while ((option = next_option(argc, argv, "ji:c:", names)) != -1) {
		if (option == 'j')
			options.json = true;
		else if (option == 'p')
			options.prometheus = true;
		else if (option == 'o')
			options.output = optarg;
		else if (option == 'i')
			options.interval = parse_seconds("the interval", optarg);
		else
			options.count = parse_count("the count", optarg, 1);
	}
	if (optind < argc && !options.interval)
		options.interval = parse_seconds("the interval", argv[optind++]);
	if (optind < argc && !options.count)
		options.count = parse_count("the count", argv[optind++], 1);
	no_more_arguments(argc, argv);
	if (options.count && !options.interval)
		die(EXIT_USAGE, "a count needs an interval");
	if (options.prometheus && (options.json || options.interval))
		die(EXIT_USAGE, "--prometheus prints totals once, and takes no --json or interval");
	if (options.output && !options.prometheus)
		die(EXIT_USAGE, "--output is for --prometheus");

	require_module();
	if (options.prometheus)
		export(options.output);
	else
		watch(&options);
	return EXIT_OK;
}

COMMAND(stats, .rank = 80, .run = show_stats,
	.arguments = "[--json | --prometheus] [INTERVAL [COUNT]]",
	.summary = "Show the counters since load, or for each interval",
	.details =
	"  -j, --json              Print one JSON object per report\n"
	"  -i, --interval SECONDS  The same as INTERVAL\n"
	"  -c, --count REPORTS     The same as COUNT: stop after this many intervals\n"
	"  --prometheus            Print the counters and settings as Prometheus metrics\n"
	"  --output FILE           With --prometheus: replace FILE in one step, for\n"
	"                          node_exporter's textfile collector\n");
