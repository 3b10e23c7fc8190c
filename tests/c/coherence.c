// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: coherence [TEST]
 *
 * Run one of the tests in tools/latrctl/coherence/, and exit with its verdict.
 * With no argument, list each test and its guards.
 */
#include <stdio.h>

#include "coherence/test.h"

int main(int argc, char **argv)
{
	if (argc > 1)
		run_test(argv[1]);
	for (const struct test *test = all_tests; test; test = test->next)
		printf("%s %s\n", test->name, test->guards ?: "");
	return 0;
}
