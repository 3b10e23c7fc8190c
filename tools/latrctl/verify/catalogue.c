// SPDX-License-Identifier: GPL-2.0
/* Which coherence tests verify runs. The counters that a test must raise tell its features. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "util/output.h"
#include "verify/catalogue.h"

const struct feature known_features[NR_FEATURES] = {
	[MUNMAP_FEATURE] = { "munmap", "munmap_deferred", "steered sweeps_precise" },
	{ "writeback", "writeback_cleaned", "" },
	{ "zeropage", "zeropage_given", "" },
	{ "protnone", "protnone_spared", "" },
	{ "numa", "numa_deferred", "" },
	{ "reclaim", "parking_deferred", "reclaim_parked_ahead pages_rescued" },
	{ "migrate", "migrate_parked", "" },
	[DONTNEED_FEATURE] = { "dontneed", "dontneed_zeroed", "forced_overlap" },
	{ "recycle", "recycle_deferred", "recycle_declined" },
};

bool is_harmless(const struct test *test)
{
	return !(test->needs & (SPARE_MACHINE | KNOWN_MACHINE));
}

static bool shows_any(const struct test *test, const char *counters)
{
	char *copy = text_of("%s", counters), *rest = copy, *counter;
	bool found = false;

	while ((counter = strsep(&rest, " ")))
		found |= *counter && strstr(test->shows, counter);
	free(copy);
	return found;
}

/* Whether @test passes only if @feature took its lazy path. */
bool proves(const struct test *test, const struct feature *feature)
{
	return shows_any(test, feature->lazy);
}

bool depends_on(const struct test *test, const struct feature *feature)
{
	return proves(test, feature) || shows_any(test, feature->others);
}

static bool is_wanted(const struct test *test, const struct request *request)
{
	for (int i = 0; i < request->nr_patterns; i++)
		if (!fnmatch(request->patterns[i], test->name, 0))
			return true;
	return !request->nr_patterns;
}

static void require_match(const char *pattern)
{
	bool for_the_lab = false;

	for (const struct test *test = all_tests; test; test = test->next) {
		if (fnmatch(pattern, test->name, 0))
			continue;
		if (is_harmless(test))
			return;
		for_the_lab = true;
	}
	die(EXIT_USAGE, "%s '%s'; `latrctl verify --list` names the checks",
	    for_the_lab ? "only the test suite's own guests can run" : "no check matches", pattern);
}

/* The list ends with NULL, and is the same in a guest as on its host. */
const struct test **choose_checks(const struct request *request)
{
	const struct test **chosen = NULL;
	size_t count = 0;

	for (int i = 0; i < request->nr_patterns; i++)
		require_match(request->patterns[i]);
	for (const struct test *test = all_tests;; test = test->next) {
		chosen = must(reallocarray(chosen, count + 1, sizeof(*chosen)));
		chosen[count] = test;
		if (!test)
			return chosen;
		count += is_harmless(test) && is_wanted(test, request);
	}
}
