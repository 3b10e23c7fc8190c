// SPDX-License-Identifier: GPL-2.0
/* Lines of text, printed plainly or drawn over a live screen. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "top/page.h"
#include "util/util.h"

/* A live screen is overwritten in place, so that it does not flicker. */
void begin_page(const struct page *page)
{
	if (page->live)
		fputs("\033[H", stdout);
}

void end_page(const struct page *page)
{
	if (page->live && page->rows_left > 0)
		fputs("\033[J", stdout);
}

/* The text must be safe for a terminal. */
void put_line(struct page *page, const char *style, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = must(vasprintf(&text, format, args) < 0 ? NULL : text);
	va_end(args);
	if (!page->live) {
		puts(text);
	} else if (page->rows_left > page->rows_kept) {
		int spare = cut_text(text, page->columns);

		page->rows_left--;
		printf("\033[K\033[%sm%s%*s\033[m%s", style, text, strcmp(style, INVERSE) ? 0 : spare,
		       "", page->rows_left ? "\n" : "");
	}
	free(text);
}

static char *wrap_for(const struct page *page, int indent, const char *text)
{
	char *safe = terminal_text(text), *lines = wrap_text(safe, (page->columns ?: LINE_WIDTH) - indent);

	free(safe);
	return lines;
}

/* @text is raw. */
void put_paragraph(struct page *page, const char *style, int indent, const char *text)
{
	char *lines = wrap_for(page, indent, text), *rest = lines;

	while (rest)
		put_line(page, style, "%*s%s", indent, "", strsep(&rest, "\n"));
	free(lines);
}

int paragraph_rows(const struct page *page, int indent, const char *text)
{
	char *lines = wrap_for(page, indent, text);
	int rows = 1;

	for (const char *letter = lines; *letter; letter++)
		rows += *letter == '\n';
	free(lines);
	return rows;
}
