// SPDX-License-Identifier: GPL-2.0
/* Errors, and ways to print a name that anyone may have chosen. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "util/output.h"

#define NOT_UTF8 (-1)

void *must(void *allocation)
{
	if (allocation)
		return allocation;
	fputs("latrctl: out of memory\n", stderr);
	exit(EXIT_FAILED);
}

static char *text_of_list(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

/* sprintf() into a new allocation. */
char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_of_list(format, args);
	va_end(args);
	return text;
}

static void complain(const char *format, va_list args, const char *ending)
{
	char *raw = text_of_list(format, args), *safe = terminal_text(raw);

	fprintf(stderr, "latrctl: %s%s\n", safe, ending);
	free(safe);
	free(raw);
}

void notice(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args, "");
	va_end(args);
}

void die(enum exit_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args, code == EXIT_USAGE ? "; see `latrctl --help`" : "");
	va_end(args);
	exit(code);
}

/* Decodes one character and sets @length. A byte that starts none is NOT_UTF8, of length 1. */
static int decode(const char *text, int *length)
{
	static const int least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *byte = (const unsigned char *)text;
	int count = *byte >= 0xf0 ? 4 : *byte >= 0xe0 ? 3 : 2;
	int code = *byte & (0x7f >> count);

	*length = 1;
	if (*byte < 0x80)
		return *byte;
	if (*byte < 0xc0 || *byte > 0xf4)
		return NOT_UTF8;
	for (int i = 1; i < count; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		code = code << 6 | (byte[i] & 0x3f);
	}
	if (code < least[count] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return NOT_UTF8;
	*length = count;
	return code;
}

/* C0 and C1 controls, line separators, and what reverses the direction of the text after it. */
static bool is_control(int code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* A new allocation of valid UTF-8, with \xNN for each byte that is a control or not UTF-8. */
char *terminal_text(const char *text)
{
	char *safe = must(malloc(4 * strlen(text) + 1)), *end = safe;
	int length;

	for (; *text; text += length) {
		int code = decode(text, &length);

		if (code != NOT_UTF8 && !is_control(code))
			end = mempcpy(end, text, length);
		else
			for (int i = 0; i < length; i++)
				end += sprintf(end, "\\x%02x", (unsigned char)text[i]);
	}
	*end = '\0';
	return safe;
}

/* With its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void fprint_json_string(FILE *file, const char *text)
{
	int length;

	fputc('"', file);
	for (; *text; text += length) {
		int code = decode(text, &length);

		if (code == NOT_UTF8)
			fputs("\\ufffd", file);
		else if (code == '"' || code == '\\')
			fprintf(file, "\\%c", code);
		else if (is_control(code))
			fprintf(file, "\\u%04x", code);
		else
			fwrite(text, 1, length, file);
	}
	fputc('"', file);
}

void print_json_string(const char *text)
{
	fprint_json_string(stdout, text);
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
}
