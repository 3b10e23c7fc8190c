// SPDX-License-Identifier: GPL-2.0
/* A survey as tables: a summary, the causes, the processes with their fallbacks, and the advice. */
#include <math.h>

#include "top/top.h"

#define PLAIN	""
#define BOLD	"1"
#define INVERSE	"7"

#define LABEL_WIDTH	23
#define NAME_WIDTH	15
#define BAR_WIDTH	12
#define NOTE_INDENT	8
#define MOST_NOTES	3
#define MOST_FRAMES	8
/* A terminal with fewer columns gets only a process's main figures and its first cause. */
#define WIDE		120

/* The text must be safe for a terminal. */
static PRINTF_LIKE(3) void put_line(struct page *page, const char *style, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_of_list(format, args);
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
static void put_paragraph(struct page *page, const char *style, int indent, const char *text)
{
	char *lines = wrap_for(page, indent, text), *rest = lines;

	while (rest)
		put_line(page, style, "%*s%s", indent, "", strsep(&rest, "\n"));
	free(lines);
}

static int paragraph_rows(const struct page *page, int indent, const char *text)
{
	char *lines = wrap_for(page, indent, text);
	int rows = 1;

	for (const char *letter = lines; *letter; letter++)
		rows += *letter == '\n';
	free(lines);
	return rows;
}

struct view {
	const struct survey *survey;
	struct page *page;
	bool narrow;
	int causes_width;
	const struct reason *explained[64];	/* those whose words are on the page, then NULL */
};

struct text {
	char at[80];
};

static struct text headings(bool narrow)
{
	struct text text;

	snprintf(text.at, sizeof(text.at), "%8s %sDEFAULT OPT-IN", "SHOOT/s", narrow ? "" : "   IPI/s WAIT ms/s ");
	return text;
}

static struct text figures(const struct tally *tally, double seconds, bool narrow)
{
	double shootdowns = tally->shootdowns / seconds, ipis = tally->ipis / seconds;
	struct text text;
	char middle[32] = "";

	if (!narrow)
		snprintf(middle, sizeof(middle), "%8.*f %9.2f ", ipis < 10, ipis, tally->wait_ns / 1e6 / seconds);
	snprintf(text.at, sizeof(text.at), "%8.*f %s%6.0f%% %+5.0f%%", shootdowns < 10, shootdowns, middle,
		 100 * share(tally->removable - tally->opt_in, tally->shootdowns), 100 * share(tally->opt_in, tally->shootdowns));
	return text;
}

static void put_summary(struct page *page, const struct survey *survey)
{
	const char *state = survey->settings->state == LATR_OFF ? "off" : "not loaded";
	const struct tally *all = &survey->counts.all;
	double seconds = survey->seconds;

	put_line(page, BOLD, "TLB shootdowns: %.0f/s, %.0f IPIs/s, over %.1f s%s",
		 all->shootdowns / seconds, all->ipis / seconds, seconds,
		 page->live ? "   (q quits)" : "");
	if (survey->filter.kind != WHOLE_SYSTEM) {
		char *raw = describe_target(&survey->filter), *safe = terminal_text(raw);

		put_line(page, PLAIN, "Only those of %s and what is below it.", safe);
		free(safe);
		free(raw);
	}
	if (all->shootdowns)
		put_line(page, PLAIN, "Senders waited %.1f us for each, %.1f%% of one CPU in all.",
			 share(all->wait_ns, all->shootdowns) / 1e3, all->wait_ns / 1e7 / seconds);
	else
		put_line(page, PLAIN, "No process interrupted another CPU to flush its TLB.");

	if (survey->settings->state == LATR_ON)
		put_line(page, PLAIN, "latr is on: machine-wide, it avoided %.0f IPIs/s and sent %.0f/s of its own.",
			 survey->latr_avoided / seconds, survey->latr_sent / seconds);
	else if (all->opt_in && all->opt_in == all->removable)
		put_line(page, PLAIN, "latr is %s. It could remove about %.0f%%, with its opt-in feature %s.",
			 state, 100 * share(all->removable, all->shootdowns), OPT_IN_FEATURE);
	else if (all->opt_in)
		put_line(page, PLAIN, "latr is %s. It could remove about %.0f%%, or %.0f%% with the opt-in %s.",
			 state, 100 * share(all->removable - all->opt_in, all->shootdowns),
			 100 * share(all->removable, all->shootdowns), OPT_IN_FEATURE);
	else if (all->shootdowns)
		put_line(page, PLAIN, "latr is %s. It could remove about %.0f%% of these shootdowns.",
			 state, 100 * share(all->removable, all->shootdowns));
	else
		put_line(page, PLAIN, "latr is %s.", state);
}

static void put_causes(struct page *page, const struct survey *survey)
{
	const struct breakdown *counts = &survey->counts;
	enum cause order[NR_CAUSES];
	int shown = rank_causes(counts, order);

	/* Leave most of a small screen to the processes. */
	if (page->live)
		shown = fmin(shown, (page->rows_left - page->rows_kept - 4) / 3);
	if (shown <= 0)
		return;
	put_line(page, PLAIN, "%s", "");
	put_line(page, INVERSE, "%-*s %s  SHARE", LABEL_WIDTH, "CAUSE", headings(false).at);
	for (int i = 0; i < shown; i++) {
		const struct tally *tally = &counts->by_cause[order[i]];
		char bar[BAR_WIDTH + 1] = ".";

		memset(bar, '#', lround(BAR_WIDTH * share(tally->shootdowns, counts->all.shootdowns)));
		put_line(page, PLAIN, "%-*s %s  %s", LABEL_WIDTH, cause_word(order[i]),
			 figures(tally, survey->seconds, false).at, bar);
	}
}

static struct text list_causes(const struct breakdown *counts, int most)
{
	enum cause order[NR_CAUSES];
	int found = rank_causes(counts, order), length = 0;
	struct text text = {};

	/* Leave out those under 1%. */
	while (found > 1 && counts->by_cause[order[found - 1]].shootdowns * 100 < counts->all.shootdowns)
		found--;
	if (found == 1)
		snprintf(text.at, sizeof(text.at), "%s", cause_word(order[0]));
	for (int i = 0; found > 1 && i < found && i < most; i++)
		length += sprintf(text.at + length, "%s%s %.0f%%", i ? ", " : "", cause_word(order[i]),
				  100 * share(counts->by_cause[order[i]].shootdowns, counts->all.shootdowns));
	return text;
}

/* Returns false if @words were there already. */
static bool note_as_explained(struct view *view, const struct reason *words)
{
	size_t at = 0;

	while (at < ARRAY_SIZE(view->explained) - 1 && view->explained[at])
		if (view->explained[at++] == words)
			return false;
	view->explained[at] = words;
	return true;
}

/* Twenty workers of one server would repeat the same sentences, so each reason has them once. */
static void put_fallback(struct view *view, const struct fallback *fallback)
{
	const struct reason *words = find_reason(fallback->reason);
	const char *verb = fallback->observed ? "Falls back" : "Would fall back";
	double rate = fallback->count / view->survey->seconds;
	char *note;

	if (!words)
		note = text_of("%s %.*f/s (%s).", verb, rate < 10, rate, fallback->reason);
	else if (!note_as_explained(view, words))
		note = text_of("%s %.*f/s (%s), as above.", verb, rate < 10, rate, words->name);
	else
		note = text_of("%s %.*f/s (%s): %s. %s", verb, rate < 10, rate, words->name, words->why,
			       words->cure ?: "No setting changes that.");
	put_paragraph(view->page, PLAIN, NOTE_INDENT, note);
	free(note);
}

static void put_origin(struct view *view, const struct sender *sender, const struct origin *origin)
{
	char *all = must(strdup(origin->frames)), *rest = all, *frame;
	struct buffer note;

	open_buffer(&note);
	fprintf(note.file, "%.0f%% %s%s%s", 100 * share(origin->count, sender->counts.all.shootdowns),
		cause_word(origin->cause), origin->mapping ? " in " : "", origin->mapping ?: "");
	for (int depth = 0; depth < MOST_FRAMES && (frame = strsep(&rest, "\n")) && *frame; depth++)
		fprintf(note.file, "%s%s", depth ? " < " : ": ", frame);
	put_paragraph(view->page, PLAIN, NOTE_INDENT, close_buffer(&note));
	free(note.text);
	free(all);
}

/* The end of a cgroup's path says most, so its start gives way if @room is short. */
static void shorten(char *cgroup, int room)
{
	const char *end = cgroup;

	if (room < 4 || characters(cgroup) <= room)
		return;
	while (characters(end) > room - 2 || (*end & 0xc0) == 0x80)
		end++;
	end = strchr(end, '/') ?: end;
	memmove(cgroup + 2, end, strlen(end) + 1);
	memset(cgroup, '.', 2);
}

static void put_sender(struct view *view, const struct sender *sender)
{
	char *name = terminal_text(sender->name), *cgroup = terminal_text(sender->cgroup ?: "-");
	int spare = cut_text(name, NAME_WIDTH);
	char *row = text_of("%7u %s%*s %s  %-*s  ", sender->pid, name, spare, "",
			    figures(&sender->counts.all, view->survey->seconds, view->narrow).at,
			    view->causes_width, list_causes(&sender->counts, view->narrow ? 1 : 3).at);

	shorten(cgroup, view->page->columns - characters(row));
	put_line(view->page, PLAIN, "%s%s", row, cgroup);
	if (sender->is_excluded)
		put_paragraph(view->page, PLAIN, NOTE_INDENT, "Excluded from latr; see `latrctl status`.");
	/* Leave out those under 1%. */
	for (size_t i = 0; i < sender->nr_fallbacks && i < MOST_NOTES; i++)
		if (sender->fallbacks[i].count * 100 >= sender->counts.all.shootdowns)
			put_fallback(view, &sender->fallbacks[i]);
	for (size_t i = 0; i < sender->nr_origins && i < MOST_NOTES; i++)
		if (sender->origins[i].count * 100 >= sender->counts.all.shootdowns)
			put_origin(view, sender, &sender->origins[i]);
	free(row);
	free(cgroup);
	free(name);
}

static void put_senders(struct page *page, const struct survey *survey)
{
	struct view view = {
		.survey = survey, .page = page, .causes_width = strlen("CAUSES"),
		.narrow = page->columns && page->columns < WIDE,
	};

	for (size_t i = 0; i < survey->nr_senders; i++) {
		struct text causes = list_causes(&survey->senders[i].counts, view.narrow ? 1 : 3);

		view.causes_width = fmax(view.causes_width, strlen(causes.at));
	}
	put_line(page, PLAIN, "%s", "");
	put_line(page, INVERSE, "%-*s %s  %-*s  CGROUP", LABEL_WIDTH, "    PID PROCESS",
		 headings(view.narrow).at, view.causes_width, "CAUSES");
	for (size_t i = 0; i < survey->nr_senders; i++)
		put_sender(&view, &survey->senders[i]);
}

void print_survey(const struct survey *survey, struct page *page)
{
	struct advice advice = advise(survey);
	char *command = advice.command ? terminal_text(advice.command) : NULL;

	/* A live screen is overwritten in place, so that it does not flicker. */
	if (page->live)
		fputs("\033[H", stdout);
	put_summary(page, survey);
	page->rows_kept = 1 + paragraph_rows(page, 0, advice.finding) +
			  (command ? paragraph_rows(page, 2, command) : 0);
	if (survey->nr_senders) {
		put_causes(page, survey);
		put_senders(page, survey);
	}
	page->rows_kept = 0;

	put_line(page, PLAIN, "%s", "");
	put_paragraph(page, command ? PLAIN : BOLD, 0, advice.finding);
	/* In one line where it can be, so that it can be copied. */
	if (command && page->live)
		put_paragraph(page, BOLD, 2, command);
	else if (command)
		put_line(page, PLAIN, "  %s", command);
	if (page->live && page->rows_left > 0)
		fputs("\033[J", stdout);
	free(command);
	free(advice.finding);
	free(advice.command);
}
