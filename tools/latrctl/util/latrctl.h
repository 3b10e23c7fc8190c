/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATRCTL_H
#define LATRCTL_H

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))

enum exit_code {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_MODULE = 3,
	EXIT_NOT_ROOT = 4,
};

struct command {
	const char *name;
	int rank;		/* the help lists the commands by rising rank */
	const char *arguments;	/* what follows the name, or NULL */
	const char *summary;	/* one line, for `latrctl --help` */
	const char *details;	/* whole lines, for `latrctl NAME --help`, or NULL */
	/* argv[0] is the name. Returns the exit status. Call require_module() if you need it. */
	int (*run)(int argc, char **argv);
	struct command *next;
};

/* COMMAND(top, .rank = 10, .summary = "...", .run = run_top); in any file adds a command. */
#define COMMAND(id, ...)							\
	static struct command id##_command;					\
	static void __attribute__((constructor)) add_##id##_command(void)	\
	{									\
		add_command(&id##_command);					\
	}									\
	static struct command id##_command = { .name = #id, __VA_ARGS__ }

/* main.c */
void add_command(struct command *command);
int next_option(int argc, char **argv, const char *letters, const struct option *names);

/* How often to report, and how. A number that was not given is 0. */
struct pace {
	double interval;	/* seconds */
	unsigned long count;
	bool json;
};

#define PACE_LETTERS "ji:c:"

/* arguments.c */
extern const struct option pace_options[];
void take_pace_option(struct pace *pace, int option, const char *value);
void take_pace_arguments(struct pace *pace, int argc, char **argv);
void no_more_arguments(int argc, char **argv);
bool parse_json_only(int argc, char **argv);
void parse_nothing(int argc, char **argv);
double parse_seconds(const char *what, const char *text);
unsigned long parse_count(const char *what, const char *text, unsigned long least);

/* output.c. Messages pass through terminal_text(), so they may quote any name. */
void die(enum exit_code code, const char *format, ...) __attribute__((noreturn)) PRINTF_LIKE(2);
void notice(const char *format, ...) PRINTF_LIKE(1);
void *must(void *allocation);
char *text_of(const char *format, ...) PRINTF_LIKE(1);
char *terminal_text(const char *text);
void fprint_json_string(FILE *file, const char *text);
void print_json_string(const char *text);
void flush_output(void);

/* Print to @file between open_buffer() and close_buffer(). */
struct buffer {
	FILE *file;
	char *text;
	size_t length;
};

/* buffer.c */
void open_buffer(struct buffer *buffer);
char *close_buffer(struct buffer *buffer);
char *read_text_file(const char *path, size_t *length);

/* off_switch.c */
bool booted_with_latr_off(void);

/* save.c */
void require_writable(const char *path);
void save_file(const char *path, const char *text);

/* One line of a sysfs file. */
struct value {
	char text[512];
};

/* sysfs.c: paths are relative to /sys/kernel/latr, and every failure exits. */
bool module_loaded(void);
void require_module(void);
struct value sysfs_read(const char *format, ...) PRINTF_LIKE(1);
char *sysfs_read_all(const char *name);
unsigned long long sysfs_number(const char *directory, const char *name);
void sysfs_write(const char *path, const char *text, const char *action);
char **sysfs_list(const char *directory);

#endif /* LATRCTL_H */
