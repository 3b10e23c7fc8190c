/* SPDX-License-Identifier: GPL-2.0 */
/* Errors, and ways to print a name that anyone may have chosen. */
#ifndef LATRCTL_UTIL_OUTPUT_H
#define LATRCTL_UTIL_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "util/macros.h"

enum exit_code {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_MODULE = 3,
	EXIT_NOT_ROOT = 4,
	EXIT_REGRESSION = 5,
};

/* Messages pass through terminal_text(), so they may quote any name. */
void die(enum exit_code code, const char *format, ...) __attribute__((noreturn)) PRINTF_LIKE(2);
void notice(const char *format, ...) PRINTF_LIKE(1);
void *must(void *allocation);
char *text_of(const char *format, ...) PRINTF_LIKE(1);
char *terminal_text(const char *text);
void fprint_json_string(FILE *file, const char *text);
void print_json_string(const char *text);
void flush_output(void);

#endif /* LATRCTL_UTIL_OUTPUT_H */
