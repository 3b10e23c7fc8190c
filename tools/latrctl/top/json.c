// SPDX-License-Identifier: GPL-2.0
/* A survey as one line of JSON. */
#include <stdlib.h>

#include "top/advice.h"
#include "top/cause.h"
#include "top/json.h"
#include "top/reasons.h"
#include "top/settings.h"
#include "top/survey.h"
#include "util/util.h"

static void print_tally_json(const struct tally *tally, double seconds)
{
	printf("\"shootdowns\": %llu, \"shootdowns_per_second\": %.1f, ", tally->shootdowns,
	       tally->shootdowns / seconds);
	printf("\"ipis\": %llu, \"ipis_per_second\": %.1f, ", tally->ipis, tally->ipis / seconds);
	printf("\"wait_seconds\": %.6f, \"removable_share\": %.3f", tally->wait_ns / 1e9,
	       share(tally->removable, tally->shootdowns));
	printf(", \"opt_in_share\": %.3f", share(tally->opt_in, tally->shootdowns));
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

/* @before is the JSON that comes before it. @text may be NULL. */
static void print_text(const char *before, const char *text)
{
	fputs(before, stdout);
	if (text)
		print_json_string(text);
	else
		fputs("null", stdout);
}

static void print_sender_json(const struct sender *sender, double seconds)
{
	printf("{\"pid\": %u", sender->pid);
	print_text(", \"name\": ", sender->name);
	print_text(", \"cgroup\": ", sender->cgroup);
	printf(", \"excluded\": %s, ", sender->is_excluded ? "true" : "false");
	print_breakdown_json(&sender->counts, seconds);
	fputs(", \"fallbacks\": [", stdout);
	for (size_t i = 0; i < sender->nr_fallbacks; i++) {
		const struct fallback *fallback = &sender->fallbacks[i];
		const struct reason *words = find_reason(fallback->reason);

		print_text(i ? ", {\"reason\": " : "{\"reason\": ", fallback->reason);
		printf(", \"count\": %llu, \"observed\": %s", fallback->count,
		       fallback->observed ? "true" : "false");
		print_text(", \"why\": ", words ? words->why : NULL);
		print_text(", \"cure\": ", words ? words->cure : NULL);
		putchar('}');
	}
	fputs("]}", stdout);
}

void print_survey_json(const struct survey *survey)
{
	struct advice advice = advise(survey);

	printf("{\"seconds\": %.3f, ", survey->seconds);
	print_breakdown_json(&survey->counts, survey->seconds);
	fputs(", \"processes\": [", stdout);
	for (size_t i = 0; i < survey->nr_senders; i++) {
		fputs(i ? ", " : "", stdout);
		print_sender_json(&survey->senders[i], survey->seconds);
	}
	printf("], \"latr\": {\"loaded\": %s, \"enabled\": %s, ",
	       survey->settings->state != LATR_ABSENT ? "true" : "false",
	       survey->settings->state == LATR_ON ? "true" : "false");
	printf("\"ipis_avoided\": %llu, \"ipis_sent\": %llu}", survey->latr_avoided,
	       survey->latr_sent);
	print_text(", \"advice\": {\"finding\": ", advice.finding);
	print_text(", \"command\": ", advice.command);
	puts("}}");
	free(advice.finding);
	free(advice.command);
}
