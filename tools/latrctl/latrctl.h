/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATRCTL_H
#define LATRCTL_H

#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum exit_code {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_MODULE = 3,
	EXIT_NOT_ROOT = 4,
};

struct options {
	bool json;
	double interval;	/* seconds, or 0 for one report of totals */
	unsigned long count;	/* of intervals, or 0 for no end */
};

/* One line of a sysfs file. */
struct value {
	char text[512];
};

/* output.c */
void die(enum exit_code code, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));
void print_json_string(const char *text);
void flush_output(void);

/* sysfs.c: paths are relative to /sys/kernel/latr, and every failure exits. */
void require_module(void);
struct value sysfs_read(const char *format, ...) __attribute__((format(printf, 1, 2)));
unsigned long long sysfs_number(const char *directory, const char *name);
void sysfs_write(const char *path, const char *text, const char *action);
char **sysfs_list(const char *directory);

/* The commands. */
void show_status(const struct options *options);
void enable(const struct options *options);
void disable(const struct options *options);
void show_stats(const struct options *options);
void show_rings(const struct options *options);

#endif /* LATRCTL_H */
