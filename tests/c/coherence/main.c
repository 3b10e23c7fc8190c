// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: coherence [TEST]
 *
 * Run one test, and exit with its verdict. With no argument, list each test
 * and its guards.
 */
#include <stdarg.h>

#include "harness.h"

#define DEFAULT_ROUNDS	25
#define MAX_SHOWN	4

static struct test *tests;

void add_test(struct test *test)
{
	test->next = tests;
	tests = test;
}

void finish(enum verdict verdict, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	_exit(verdict);
}

static void run(const struct test *test)
{
	char *rest = strdup(test->shows), *names[MAX_SHOWN];
	long before[MAX_SHOWN];
	int shown;

	for (shown = 0; rest && shown < MAX_SHOWN; shown++) {
		names[shown] = strsep(&rest, " ");
		before[shown] = counter(names[shown]);
	}
	pin(0);
	start_peer();
	for (int round = test->rounds ?: DEFAULT_ROUNDS; round; round--)
		test->body();
	while (shown--)
		if (counter(names[shown]) == before[shown])
			finish(NOT_SHOWN, "%s did not rise", names[shown]);
	_exit(PASSED);
}

int main(int argc, char **argv)
{
	for (const struct test *test = tests; test; test = test->next) {
		if (argc == 1)
			printf("%s %s\n", test->name, test->guards ?: "");
		else if (!strcmp(argv[1], test->name))
			run(test);
	}
	if (argc > 1)
		finish(NOT_SHOWN, "there is no test %s", argv[1]);
	return 0;
}
