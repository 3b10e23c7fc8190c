// SPDX-License-Identifier: GPL-2.0
/* Quotation marks, with those that word processors and web pages put in. */
#include <string.h>

#include "util/macros.h"
#include "util/quotes.h"

/* Languages pair the curly marks in different ways, so any mark of a kind closes any other. */
static const struct mark {
	const char *text;
	enum { DOUBLE, SINGLE, BACKTICK, CURLY_DOUBLE, CURLY_SINGLE } kind;
} marks[] = {
	{ "\"", DOUBLE }, { "'", SINGLE }, { "`", BACKTICK },
	{ "\u201c", CURLY_DOUBLE }, { "\u201d", CURLY_DOUBLE }, { "\u201e", CURLY_DOUBLE },
	{ "\u00ab", CURLY_DOUBLE }, { "\u00bb", CURLY_DOUBLE },
	{ "\u2018", CURLY_SINGLE }, { "\u2019", CURLY_SINGLE }, { "\u201a", CURLY_SINGLE },
};

static const struct mark *mark_at(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (!strncmp(text, marks[i].text, strlen(marks[i].text)))
			return &marks[i];
	return NULL;
}

/* The bytes of the quotation mark that starts @text, or 0. */
size_t quote_at(const char *text)
{
	return mark_at(text) ? strlen(mark_at(text)->text) : 0;
}

/* The mark that closes the one at @opening, or NULL. */
char *closing_quote(char *opening)
{
	for (char *at = opening + quote_at(opening); *at; at++)
		if (mark_at(at) && mark_at(at)->kind == mark_at(opening)->kind)
			return at;
	return NULL;
}
