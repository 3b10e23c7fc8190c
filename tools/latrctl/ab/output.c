// SPDX-License-Identifier: GPL-2.0
/* What a command under latrctl ab has printed, and the metric in it. */
#include <ctype.h>
#include <math.h>

#include "ab/ab.h"

/* Only this much of the end of the output is searched, and shown after a failure. */
#define SEARCHED_BYTES	(16 << 20)
#define SHOWN_BYTES	1000

void compile_pattern(struct metric *metric)
{
	int error = regcomp(&metric->regex, metric->pattern, REG_EXTENDED);
	char complaint[128];

	if (error) {
		regerror(error, &metric->regex, complaint, sizeof(complaint));
		die(EXIT_USAGE, "--metric '%s' is no extended regular expression: %s", metric->pattern,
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
static char *find_last(const struct metric *metric, char *rest, char **its_line, char **limit)
{
	char *line, *found = NULL;
	regmatch_t match[2];

	while ((line = strsep(&rest, "\r\n"))) {
		if (regexec(&metric->regex, line, ARRAY_SIZE(match), match, 0))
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

/* How many seconds one @unit is, or 0 if it is no unit of time. */
double seconds_in(const char *unit)
{
	static const struct {
		const char *names[3];
		double seconds;
	} times[] = {
		{ { "ns", "nsec", "nsecs" }, 1e-9 },
		{ { "us", "usec", "usecs" }, 1e-6 },
		{ { "\u00b5s", "\u03bcs" }, 1e-6 },
		{ { "ms", "msec", "msecs" }, 1e-3 },
		{ { "s", "sec", "secs" }, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		for (size_t j = 0; j < ARRAY_SIZE(times[i].names) && times[i].names[j]; j++)
			if (!strcmp(unit, times[i].names[j]))
				return times[i].seconds;
	return 0;
}

static char *unit_at(const char *text)
{
	size_t length = 0;

	text += strspn(text, " ");
	while (isalpha((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80)
		length++;
	/* A longer word, or the name of the next value, is no unit. */
	if (length > 5 || (text[length] && strchr("=:_", text[length])))
		length = 0;
	return must(strndup(text, length));
}

/* What turns a number in @unit into the metric's unit. wrk prints 990.00us, and then 1.01ms. */
static double conversion(struct metric *metric, const char *unit, const char *line)
{
	if (metric->converts_times) {
		if (!seconds_in(unit))
			die(EXIT_FAILED, "--unit cannot convert --metric '%s': no ns, us, ms or s follows the number in '%s'",
			    metric->pattern, line);
		return seconds_in(unit) / seconds_in(metric->unit);
	}
	metric->unit = metric->unit ?: unit;
	if (strcmp(unit, metric->unit))
		die(EXIT_FAILED, "the metric's unit changed from '%s' to '%s' in '%s'; %s", metric->unit,
		    unit, line, seconds_in(unit) ? "add `--unit ms` after its --metric" :
						   "have the command print one unit");
	return 1;
}

double metric_in_output(struct metric *metric, int output)
{
	char *text = end_of(output, SEARCHED_BYTES), *line = NULL, *limit = NULL, *end;
	char *start = find_last(metric, text, &line, &limit), *number;
	double value;

	if (!start) {
		show_end_of_output(output);
		die(EXIT_FAILED, "no line of the command's output matches --metric '%s'", metric->pattern);
	}
	number = must(limit ? strndup(start, limit - start) : strdup(start));
	value = strtod(number, &end);
	if (end == number || !isfinite(value))
		die(EXIT_FAILED, "--metric '%s' finds no number in '%s'; put parentheses around it, as in 'time ([0-9.]+)'",
		    metric->pattern, line);
	/* Either could be read in two ways: 1,234 or 1:30. */
	if (*end && strchr(",:.'", *end) && isdigit((unsigned char)end[1]))
		die(EXIT_FAILED, "the metric in '%s' is not a plain number; run the command with LC_ALL=C, or put parentheses around the part to use",
		    line);
	value *= conversion(metric, unit_at(start + (end - number)), line);
	free(number);
	free(text);
	return value;
}
