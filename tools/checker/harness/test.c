// SPDX-License-Identifier: GPL-2.0
/* The list of tests, the features that each needs, and how one runs and ends. */
#include <stdarg.h>

#include "harness/harness.h"

#define DEFAULT_ROUNDS	25
#define MAX_SHOWN	4

/* In the order of verify's report. */
const struct feature known_features[] = {
	{ "munmap", "munmap_deferred", "steered sweeps_precise fallback_shared_write", false },
	{ "writeback", "writeback_cleaned", "", false },
	{ "zeropage", "zeropage_given", "", false },
	{ "protnone", "protnone_spared", "", false },
	{ "refill", "refilled", "", false },
	{ "numa", "numa_deferred", "", false },
	{ "reclaim", "parking_deferred", "pages_rescued", false },
	{ "migrate", "migrate_parked", "", false },
	{ "dontneed", "dontneed_zeroed", "forced_overlap", true },
	{ "recycle", "recycle_deferred", "", true },
	{ "prefault", "prefault_mapped", "", true },
};

struct site site = { .cpus = { 0, 1 }, .directory = "/mnt", .cgroup = "/sys/fs/cgroup/test" };
struct test *all_tests;

void add_test(struct test *test)
{
	static struct test **end = &all_tests;

	*end = test;
	end = &test->next;
}

/* Whether the name of a counter in @test->shows begins with one of @words. */
static bool shows_any(const struct test *test, const char *words)
{
	for (size_t length; *words; words += length + !!words[length]) {
		length = strcspn(words, " ");
		for (const char *counter = test->shows; counter; counter = strchr(counter, ' ')) {
			counter += *counter == ' ';
			if (!strncmp(counter, words, length))
				return true;
		}
	}
	return false;
}

/* Whether @test passes only if @feature took its lazy path. */
bool proves(const struct test *test, const struct feature *feature)
{
	return shows_any(test, feature->lazy);
}

/* Those without which one of its counters cannot rise. */
unsigned int features_needed(const struct test *test)
{
	unsigned int set = 0;

	for (int i = 0; i < NR_FEATURES; i++) {
		const struct feature *feature = &known_features[i];

		if (proves(test, feature) || shows_any(test, feature->name) || shows_any(test, feature->others))
			set |= FEATURE_BIT(i);
	}
	return set;
}

void finish(enum verdict verdict, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	_exit(verdict);
}

/* It passes only if its counters show that latr took its path. */
static void run(const struct test *test)
{
	char *rest = strdup(test->shows), *names[MAX_SHOWN];
	long before[MAX_SHOWN];
	int shown;

	for (shown = 0; rest && shown < MAX_SHOWN; shown++) {
		names[shown] = strsep(&rest, " ");
		before[shown] = counter(names[shown]);
	}
	run_on(BODY_CPU);
	start_peer();
	if (test->absence)
		plan_absence(test->absence);
	for (int round = test->rounds ?: DEFAULT_ROUNDS; round; round--)
		test->body();
	while (shown--)
		if (counter(names[shown]) == before[shown])
			finish(NOT_SHOWN, "%s did not rise", names[shown]);
	_exit(PASSED);
}

/* Exits with the verdict, and gives the reason for any but PASSED on stderr. */
void run_test(const char *name)
{
	for (const struct test *test = all_tests; test; test = test->next)
		if (!strcmp(name, test->name))
			run(test);
	finish(NOT_SHOWN, "there is no test %s", name);
}
