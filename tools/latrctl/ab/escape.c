// SPDX-License-Identifier: GPL-2.0
/* Make a name that anyone may have chosen safe for HTML and SVG. */
#include <string.h>

#include "ab/escape.h"
#include "util/util.h"

/* Safe between tags and in a quoted attribute. */
char *html_text(const char *text)
{
	struct buffer html;

	open_buffer(&html);
	for (text = terminal_text(text); *text; text++)
		fprintf(html.file, strchr("<>&'\"", *text) ? "&#%d;" : "%c", *text);
	return close_buffer(&html);
}
