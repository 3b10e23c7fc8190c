// SPDX-License-Identifier: GPL-2.0
/* A terminal gets one line that is rewritten. A log gets a line for each result and each pass. */
#include <sys/ioctl.h>

#include "findings/findings.h"

static bool hidden, line_is_open;

void hide_progress(void)
{
	hidden = true;
}

void clear_progress(void)
{
	if (line_is_open)
		fputs("\r\033[K", stderr);
	line_is_open = false;
}

static void rewrite_line(char *text)
{
	struct winsize size = {};

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	cut_text(text, (size.ws_col ?: LINE_WIDTH) - 1);
	fprintf(stderr, "\r%s\033[K", text);
	line_is_open = true;
	free(text);
}

void show_step(const char *text)
{
	if (hidden)
		return;
	if (isatty(STDERR_FILENO))
		rewrite_line(text_of("%s", text));
	else
		fprintf(stderr, "%s\n", text);
}

void show_check(int pass, double share, const char *name)
{
	static int last_pass = 1;

	if (hidden)
		return;
	if (isatty(STDERR_FILENO))
		rewrite_line(text_of("%3.0f%%  pass %d  %s", 100 * share, pass, name));
	/* A few quick checks make thousands of passes. */
	else if (pass != last_pass && !(pass & (pass - 1)))
		fprintf(stderr, "pass %d, %.0f%% done\n", pass, 100 * share);
	last_pass = pass;
}

void show_result(const char *word, const char *name)
{
	if (!hidden && !isatty(STDERR_FILENO))
		fprintf(stderr, "%-8s  %s\n", word, name);
}
