// SPDX-License-Identifier: GPL-2.0
/* What a command under latrctl ab has printed, and the metric in it. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ab/experiment.h"
#include "ab/output.h"
#include "util/macros.h"
#include "util/output.h"

/* Only this much of the end of the output is searched, and shown after a failure. */
#define SEARCHED_BYTES	(16 << 20)
#define SHOWN_BYTES	1000

void compile_pattern(struct experiment *ab)
{
	int error = regcomp(&ab->regex, ab->pattern, REG_EXTENDED);
	char complaint[128];

	if (error) {
		regerror(error, &ab->regex, complaint, sizeof(complaint));
		die(EXIT_USAGE, "--metric '%s' is no extended regular expression: %s", ab->pattern,
		    complaint);
	}
}

static char *end_of(int output, off_t most)
{
	off_t size = lseek(output, 0, SEEK_END), length = size < most ? size : most;
	char *text = must(calloc(length + 1, 1));

	if (pread(output, text, length, size - length) < 0)
		die(EXIT_FAILED, "cannot read the command's output: %s", strerror(errno));
	for (off_t i = 0; i < length; i++)
		text[i] = !text[i] || text[i] == '\t' ? ' ' : text[i];
	return text;
}

void show_end_of_output(int output)
{
	char *rest = end_of(output, SHOWN_BYTES), *line;

	while ((line = strsep(&rest, "\r\n")))
		if (*line)
			notice("| %s", line);
}

/* The place of the number in the last line that matches, or NULL. */
static char *find_last(const struct experiment *ab, char *rest, char **its_line, char **limit)
{
	char *line, *found = NULL;
	regmatch_t match[2];

	while ((line = strsep(&rest, "\r\n"))) {
		if (regexec(&ab->regex, line, ARRAY_SIZE(match), match, 0))
			continue;
		*its_line = line;
		if (match[1].rm_so >= 0) {
			found = line + match[1].rm_so;
			*limit = line + match[1].rm_eo;
		} else {
			found = line + match[0].rm_eo;
			found += strspn(found, " :=");
			*limit = NULL;
		}
	}
	return found;
}

/* wrk, for one, prints 990.00us in one run and 1.01ms in the next. */
static void check_unit(struct experiment *ab, const char *after, const char *line)
{
	static const char *first;
	size_t length = 0;
	char *unit;

	after += strspn(after, " ");
	while (isalpha((unsigned char)after[length]) || (unsigned char)after[length] >= 0x80)
		length++;
	/* A longer word, or the name of the next value, is no unit. */
	unit = must(strndup(after, length > 5 || (after[length] && strchr("=:_", after[length])) ?
				   0 : length));
	first = first ?: unit;
	if (strcmp(unit, first))
		die(EXIT_FAILED, "the metric's unit changed from '%s' to '%s' in '%s'; have the command print one unit",
		    first, unit, line);
	ab->metrics[OUTPUT].unit = first;
}

double metric_in_output(struct experiment *ab, int output)
{
	char *text = end_of(output, SEARCHED_BYTES), *line = NULL, *limit = NULL, *end;
	char *start = find_last(ab, text, &line, &limit), *number;
	double value;

	if (!start) {
		show_end_of_output(output);
		die(EXIT_FAILED, "no line of the command's output matches --metric '%s'", ab->pattern);
	}
	number = must(limit ? strndup(start, limit - start) : strdup(start));
	value = strtod(number, &end);
	if (end == number || !isfinite(value))
		die(EXIT_FAILED, "--metric '%s' finds no number in '%s'; put parentheses around it, as in 'time ([0-9.]+)'",
		    ab->pattern, line);
	/* Either could be read in two ways: 1,234 or 1:30. */
	if (*end && strchr(",:.'", *end) && isdigit((unsigned char)end[1]))
		die(EXIT_FAILED, "the metric in '%s' is not a plain number; run the command with LC_ALL=C, or put parentheses around the part to use",
		    line);
	check_unit(ab, start + (end - number), line);
	free(number);
	free(text);
	return value;
}
