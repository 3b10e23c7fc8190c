// SPDX-License-Identifier: GPL-2.0
/* The list of tests, where they run, and how one ends. */
#include <stdarg.h>

#include "harness/harness.h"

struct site site = { .cpus = { 0, 1 }, .directory = "/mnt", .cgroup = "/sys/fs/cgroup/test" };
struct test *all_tests;

void add_test(struct test *test)
{
	static struct test **end = &all_tests;

	*end = test;
	end = &test->next;
}

void finish(enum verdict verdict, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	_exit(verdict);
}
