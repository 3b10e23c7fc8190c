/* SPDX-License-Identifier: GPL-2.0 */
/* Lines of text, printed plainly or drawn over a live screen. */
#ifndef LATRCTL_TOP_PAGE_H
#define LATRCTL_TOP_PAGE_H

#include <stdbool.h>

#include "util/util.h"

#define PLAIN	""
#define BOLD	"1"
#define INVERSE	"7"

struct page {
	int rows_left;		/* a live page drops what does not fit */
	int rows_kept;		/* of those, for the end of the page */
	int columns;		/* 0 if there is no terminal */
	bool live;
};

void begin_page(const struct page *page);
void put_line(struct page *page, const char *style, const char *format, ...) PRINTF_LIKE(3);
void put_paragraph(struct page *page, const char *style, int indent, const char *text);
int paragraph_rows(const struct page *page, int indent, const char *text);
void end_page(const struct page *page);

#endif /* LATRCTL_TOP_PAGE_H */
