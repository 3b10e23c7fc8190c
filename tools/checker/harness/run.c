// SPDX-License-Identifier: GPL-2.0
/* Run one test in this process. It passes only if its counters show that latr took its path. */
#include "harness/harness.h"

#define DEFAULT_ROUNDS	25
#define MAX_SHOWN	4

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
	for (const struct test *test = all_tests; test; test = test->next) {
		if (strcmp(name, test->name))
			continue;
		if (site.in_use && test->needs & (SPARE_MACHINE | KNOWN_MACHINE))
			finish(SKIPPED, "this test is only for the lab");
		run(test);
	}
	finish(NOT_SHOWN, "there is no test %s", name);
}
