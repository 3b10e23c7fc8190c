// SPDX-License-Identifier: GPL-2.0
/* Show a survey as a screen, a plain table or JSON. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "top/cause.h"
#include "top/survey.h"
#include "top/view.h"
#include "util/macros.h"
#include "util/output.h"

#define LABEL_WIDTH	23
#define NAME_WIDTH	15
#define BAR_WIDTH	16
#define BOLD		"1"
#define INVERSE		"7"
#define PLAIN		""

struct page {
	const struct survey *survey;
	int rows_left, columns;
	bool live;
};

static double share(unsigned long long part, unsigned long long whole)
{
	return whole ? (double)part / whole : 0;
}

/* Cuts UTF-8 @text to @width characters, and returns how many more there was room for. */
static int cut(char *text, int width)
{
	for (; *text && width; width--)
		while ((*++text & 0xc0) == 0x80)
			;
	*text = '\0';
	return width;
}

/* A live screen is overwritten in place, so that it does not flicker. */
static void PRINTF_LIKE(3) put_line(struct page *page, const char *style, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!page->live) {
		puts(text);
	} else if (page->rows_left-- > 0) {
		int spare = cut(text, page->columns);

		printf("\033[K\033[%sm%s%*s\033[m%s", style, text, strcmp(style, INVERSE) ? 0 : spare,
		       "", page->rows_left ? "\n" : "");
	}
}

static void put_heading(struct page *page, const char *label, const char *last)
{
	put_line(page, PLAIN, "%s", "");
	put_line(page, INVERSE, "%-*s %8s %8s %9s %9s  %s", LABEL_WIDTH, label, "SHOOT/s", "IPI/s",
		 "WAIT ms/s", "REMOVABLE", last);
}

static void put_row(struct page *page, const char *label, const struct tally *tally,
		    const char *last)
{
	double seconds = page->survey->seconds;
	double shootdowns = tally->shootdowns / seconds, ipis = tally->ipis / seconds;

	put_line(page, PLAIN, "%s %8.*f %8.*f %9.2f %8.0f%%  %s", label, shootdowns < 10, shootdowns,
		 ipis < 10, ipis, tally->wait_ns / 1e6 / seconds,
		 100 * share(tally->removable, tally->shootdowns), last);
}

/* Fills @order with the causes that occur, the commonest first, and returns their number. */
static int rank_causes(const struct breakdown *counts, enum cause *order)
{
	int found = 0;

	for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
		const struct tally *tally = &counts->by_cause[cause];
		int at = found;

		if (!tally->shootdowns && !tally->ipis)
			continue;
		for (; at && counts->by_cause[order[at - 1]].shootdowns < tally->shootdowns; at--)
			order[at] = order[at - 1];
		order[at] = cause;
		found++;
	}
	return found;
}

static void put_summary(struct page *page)
{
	const struct survey *survey = page->survey;
	const struct tally *all = &survey->counts.all;
	const char *state = survey->latr == LATR_OFF ? "off" : "not loaded";
	double seconds = survey->seconds;

	put_line(page, BOLD, "TLB shootdowns: %.0f/s, %.0f IPIs/s, over %.1f s%s",
		 all->shootdowns / seconds, all->ipis / seconds, seconds,
		 page->live ? "   (q quits)" : "");
	if (all->shootdowns)
		put_line(page, PLAIN, "Senders waited %.1f us for each, %.1f%% of one CPU in all.",
			 share(all->wait_ns, all->shootdowns) / 1e3, all->wait_ns / 1e7 / seconds);
	else
		put_line(page, PLAIN, "No process interrupted another CPU to flush its TLB.");

	if (survey->latr == LATR_ON)
		put_line(page, PLAIN, "latr is on: it avoided %.0f more IPIs/s, and sent %.0f/s of its own.",
			 survey->latr_avoided / seconds, survey->latr_sent / seconds);
	else if (all->shootdowns)
		put_line(page, PLAIN, "latr is %s. It could remove up to %.0f%% of these shootdowns.",
			 state, 100 * share(all->removable, all->shootdowns));
	else
		put_line(page, PLAIN, "latr is %s.", state);
}

static void put_causes(struct page *page)
{
	const struct breakdown *counts = &page->survey->counts;
	enum cause order[NR_CAUSES];
	int shown = rank_causes(counts, order);

	/* Leave half of a small screen to the processes. */
	if (page->live && shown > (page->rows_left - 4) / 2)
		shown = (page->rows_left - 4) / 2;
	put_heading(page, "CAUSE", "SHARE");
	for (int i = 0; i < shown; i++) {
		const struct tally *tally = &counts->by_cause[order[i]];
		double part = share(tally->shootdowns, counts->all.shootdowns);
		char label[LABEL_WIDTH + 1], bar[BAR_WIDTH + 1] = {};

		snprintf(label, sizeof(label), "%-*s", LABEL_WIDTH, cause_names[order[i]]);
		memset(bar, '#', (size_t)(part * BAR_WIDTH + 0.5));
		put_row(page, label, tally, *bar ? bar : ".");
	}
}

static void put_sender(struct page *page, const struct sender *sender)
{
	const struct breakdown *counts = &sender->counts;
	char *name = terminal_text(sender->name), causes[128] = "";
	int spare = cut(name, NAME_WIDTH);
	char *label = text_of("%7u %s%*s", sender->pid, name, spare, "");
	enum cause order[NR_CAUSES];
	int found = rank_causes(counts, order), length = 0;

	/* Leave out those under 1%. */
	while (found > 1 && counts->by_cause[order[found - 1]].shootdowns * 100 < counts->all.shootdowns)
		found--;
	for (int i = 0; i < found && i < 3; i++)
		length += sprintf(causes + length, "%s%s %.0f%%", i ? ", " : "", cause_names[order[i]],
				  100 * share(counts->by_cause[order[i]].shootdowns,
					      counts->all.shootdowns));
	put_row(page, label, &counts->all, found == 1 ? cause_names[order[0]] : causes);
	free(label);
	free(name);
}

/* With @live, fill a terminal of that size. */
void print_survey(const struct survey *survey, int rows, int columns, bool live)
{
	struct page page = { survey, rows, columns, live };

	if (live)
		fputs("\033[H", stdout);
	put_summary(&page);
	if (survey->nr_senders) {
		put_causes(&page);
		put_heading(&page, "    PID PROCESS", "CAUSES");
	}
	for (size_t i = 0; i < survey->nr_senders; i++)
		put_sender(&page, &survey->senders[i]);
	if (live && page.rows_left > 0)
		fputs("\033[J", stdout);
}

static void print_tally_json(const struct tally *tally, double seconds)
{
	printf("\"shootdowns\": %llu, \"shootdowns_per_second\": %.1f, ", tally->shootdowns,
	       tally->shootdowns / seconds);
	printf("\"ipis\": %llu, \"ipis_per_second\": %.1f, ", tally->ipis, tally->ipis / seconds);
	printf("\"wait_seconds\": %.6f, \"removable_share\": %.3f", tally->wait_ns / 1e9,
	       share(tally->removable, tally->shootdowns));
}

static void print_breakdown_json(const struct breakdown *counts, double seconds)
{
	enum cause order[NR_CAUSES];
	int found = rank_causes(counts, order);

	print_tally_json(&counts->all, seconds);
	fputs(", \"causes\": {", stdout);
	for (int i = 0; i < found; i++) {
		printf("%s\"%s\": {", i ? ", " : "", cause_names[order[i]]);
		print_tally_json(&counts->by_cause[order[i]], seconds);
		putchar('}');
	}
	putchar('}');
}

void print_survey_json(const struct survey *survey)
{
	printf("{\"seconds\": %.3f, ", survey->seconds);
	print_breakdown_json(&survey->counts, survey->seconds);
	fputs(", \"processes\": [", stdout);
	for (size_t i = 0; i < survey->nr_senders; i++) {
		printf("%s{\"pid\": %u, \"name\": ", i ? ", " : "", survey->senders[i].pid);
		print_json_string(survey->senders[i].name);
		fputs(", ", stdout);
		print_breakdown_json(&survey->senders[i].counts, survey->seconds);
		putchar('}');
	}
	printf("], \"latr\": {\"loaded\": %s, \"enabled\": %s, ",
	       survey->latr != LATR_ABSENT ? "true" : "false",
	       survey->latr == LATR_ON ? "true" : "false");
	printf("\"ipis_avoided\": %llu, \"ipis_sent\": %llu}}\n", survey->latr_avoided,
	       survey->latr_sent);
}
