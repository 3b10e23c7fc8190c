/* SPDX-License-Identifier: GPL-2.0 */
/* What any command needs that has nothing to do with latr, and the commonest headers of libc. */
#ifndef LATRCTL_UTIL_H
#define LATRCTL_UTIL_H

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))

/* output.c */

enum exit_code {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_MODULE = 3,
	EXIT_NOT_ROOT = 4,
	EXIT_REGRESSION = 5,
};

/* Text of unknown length. Print to @file between open_buffer() and close_buffer(). */
struct buffer {
	FILE *file;
	char *text;
	size_t length;
};

/* Messages pass through terminal_text(), so they may quote any name. */
void die(enum exit_code code, const char *format, ...) __attribute__((noreturn)) PRINTF_LIKE(2);
void notice(const char *format, ...) PRINTF_LIKE(1);
void flush_output(void);
void *must(void *allocation);
char *text_of(const char *format, ...) PRINTF_LIKE(1);
char *text_of_list(const char *format, va_list args);
void open_buffer(struct buffer *buffer);
char *close_buffer(struct buffer *buffer);

/* text.c */

#define LINE_WIDTH	80
#define NOT_UTF8	(-1)

int decode_utf8(const char *text, int *length);
bool is_control(int code);
char *terminal_text(const char *text);
int characters(const char *text);
int cut_text(char *text, int width);
char *wrap_text(const char *text, int width);
char *shell_word(const char *word);

/* files.c. A failure to write exits. */

char *read_text_file(const char *path, size_t *length);
char *read_small_file(const char *path, long limit, size_t *length);
char *read_first_line(const char *path);
char *read_field(const char *path, const char *key);
char *find_companion(const char *name, const char *folder, const char *cure);
void require_writable(const char *path);
void save_file(const char *path, const char *text);

/* command.c. A bad argument exits. */

struct command {
	const char *name;
	const char *arguments;	/* what follows the name, or NULL */
	const char *summary;	/* one line, for `latrctl --help` */
	const char *details;	/* whole lines, for `latrctl NAME --help`, or NULL */
	/* argv[0] is the name. Returns the exit status. Call require_module() if you need it. */
	int (*run)(int argc, char **argv);
};

/* @list ends with NULL, and the help keeps its order. */
void offer_commands(const struct command *const *list);
const struct command *choose_command(const char *name);
_Noreturn void show_help(void);
int next_option(int argc, char **argv, const char *letters, const struct option *names);

/* How often to report, and how. A number that was not given is 0. */
struct pace {
	double interval;	/* seconds */
	unsigned long count;
	bool json;
};

#define PACE_LETTERS "ji:c:"
#define PACE_OPTIONS \
	{ "json", no_argument, NULL, 'j' }, \
	{ "interval", required_argument, NULL, 'i' }, \
	{ "count", required_argument, NULL, 'c' }

void take_pace_option(struct pace *pace, int option, const char *value);
void take_pace_arguments(struct pace *pace, int argc, char **argv);
void no_more_arguments(int argc, char **argv);
bool parse_json_only(int argc, char **argv);
double parse_seconds(const char *what, const char *text);
unsigned long parse_count(const char *what, const char *text, unsigned long least);

/* child.c */

/* A child's wait status, and what it and the orphans that ended before it have used. */
struct ending {
	int status;
	double cpu_seconds;
	double peak_rss_bytes;	/* of the largest process */
};

void watch_signals(const sigset_t *signals);
pid_t fork_child(void);
void execute(char **command) __attribute__((noreturn));
bool reap(pid_t child, struct ending *ending);
void die_of(int signal_number) __attribute__((noreturn));

/* clock.c */

double monotonic_seconds(void);
struct timespec timespec_of(double seconds);

/* interrupts.c */

/* Rows of that file. A shootdown is a kind of function call, so it counts in both. */
enum interrupt_row { CALL_ROW, TLB_ROW, NR_INTERRUPT_ROWS };

/* The kernel counts in 32 bits on each CPU, so a sum of two counts means nothing once one wraps. */
struct cpu_interrupts {
	unsigned int cpu;
	uint32_t count[NR_INTERRUPT_ROWS];
};

/* The CPUs that are online, by rising number. The caller frees @at. */
struct interrupts {
	size_t nr_cpus;
	struct cpu_interrupts *at;
};

bool flushes_by_hypercall(void);
struct interrupts read_interrupt_totals(void);
struct interrupts read_interrupts(void);
unsigned long long interrupts_between(const struct interrupts *before, const struct interrupts *after,
				      enum interrupt_row row);

#endif /* LATRCTL_UTIL_H */
