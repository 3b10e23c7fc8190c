// SPDX-License-Identifier: GPL-2.0
/* latrctl stats: every counter that the module has, in total or for each interval. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "latrctl.h"

#define NSEC_PER_SEC 1000000000L

struct counter {
	const char *name;
	unsigned long long total;
	unsigned long long shown;
};

/* These describe the present moment, so an interval does not subtract them. */
static bool is_gauge(const char *name)
{
	size_t length = strlen(name);

	return !strcmp(name, "pending_states") ||
	       (length > 6 && !strcmp(name + length - 6, "_bytes"));
}

static struct counter *list_counters(void)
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

static void sample(struct counter *counter)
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

void show_stats(const struct options *options)
{
	struct counter *counters = list_counters();
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	sample(counters);
	if (!options->interval) {
		report(counters, options->json);
		return;
	}
	for (unsigned long done = 0; !options->count || done < options->count; done++) {
		sleep_past(&time, options->interval);
		sample(counters);
		if (!options->json)
			printf("%sin the last %g s:\n", done ? "\n" : "", options->interval);
		report(counters, options->json);
		flush_output();
	}
}
