// SPDX-License-Identifier: GPL-2.0
/* Errors, and text in new allocations. */
#include "util/util.h"

void *must(void *allocation)
{
	if (allocation)
		return allocation;
	fputs("latrctl: out of memory\n", stderr);
	exit(EXIT_FAILED);
}

char *text_of_list(const char *format, va_list args)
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

void open_buffer(struct buffer *buffer)
{
	buffer->file = must(open_memstream(&buffer->text, &buffer->length));
}

/* The text belongs to the caller. */
char *close_buffer(struct buffer *buffer)
{
	return must(fclose(buffer->file) ? NULL : buffer->text);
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

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
}
