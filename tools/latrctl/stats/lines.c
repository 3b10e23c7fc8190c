// SPDX-License-Identifier: GPL-2.0
/*
 * The counters as one line for each interval, like vmstat.
 *
 * A column adds up the counters whose names match its pattern, so a new counter of a known kind
 * needs no change here.
 */
#include <fnmatch.h>
#include <sys/ioctl.h>

#include "stats/stats.h"

#define FALLBACK "fallback_"

static const struct column {
	const char *heading, *pattern;
	double divisor;		/* for what is held now; the others are rates */
} columns[] = {
	{ "avoided", "ipis_avoided", 0 },
	{ "sent", "ipis_sent", 0 },
	{ "unmaps", "@(munmap|recycle)_deferred", 0 },
	{ "purges", "@(dontneed_zeroed|protnone_spared)", 0 },
	{ "pages", "@(*_parked|*_parked_ahead|writeback_cleaned|zeropage_given)", 0 },
	{ "held", "@(held|retained|kept)_bytes", 1024 },
	{ "calls", FALLBACK "*", 0 },
};

static void print_headings(void)
{
	puts("--------IPIs/s--------- ----spared a flush/s--- --KiB-- -----fallbacks/s-----");
	printf("%7s", "left");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf(" %7s", columns[i].heading);
	puts(" mostly");
}

/* In seven characters. What happened at all is never shown as 0. */
static void print_number(const char *before, double value)
{
	if (value >= 9999999)
		printf("%s%6.0fM", before, value / 1e6);
	else if (value > 0 && value < 1)
		printf("%s%7s", before, "<1");
	else
		printf("%s%7.0f", before, value);
}

static double sum_of(const struct counter *counter, const char *pattern)
{
	double sum = 0;

	for (; counter->name; counter++)
		if (!fnmatch(pattern, counter->name, FNM_EXTMATCH))
			sum += counter->shown;
	return sum;
}

/* @shootdowns are the IPIs that remain, by /proc/interrupts, and include latr's own. */
void print_line(const struct counter *counters, unsigned long long shootdowns, double seconds)
{
	static unsigned int lines_since_headings;
	const struct counter *commonest = NULL;
	struct winsize size = {};

	/* Repeat the headings before they scroll away. */
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	if (size.ws_row > 3 && lines_since_headings >= size.ws_row - 3U)
		lines_since_headings = 0;
	if (!lines_since_headings++)
		print_headings();

	print_number("", shootdowns / seconds);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		print_number(" ", sum_of(counters, columns[i].pattern) / (columns[i].divisor ?: seconds));
	for (const struct counter *counter = counters; counter->name; counter++)
		if (!strncmp(counter->name, FALLBACK, strlen(FALLBACK)) &&
		    counter->shown > (commonest ? commonest->shown : 0))
			commonest = counter;
	printf(" %s\n", commonest ? commonest->name + strlen(FALLBACK) : "-");
}
