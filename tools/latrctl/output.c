// SPDX-License-Identifier: GPL-2.0
/* Errors, and the pieces of output that commands share. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "latrctl.h"

void die(enum exit_code code, const char *format, ...)
{
	va_list args;

	fputs("latrctl: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputs(code == EXIT_USAGE ? "; see `latrctl --help`\n" : "\n", stderr);
	exit(code);
}

void print_json_string(const char *text)
{
	putchar('"');
	for (; *text; text++) {
		if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
			printf("\\u%04x", *text);
		else
			putchar(*text);
	}
	putchar('"');
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
}
