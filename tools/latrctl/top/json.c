// SPDX-License-Identifier: GPL-2.0
/* A survey as one line of JSON. */
#include "top/top.h"
#include "util/json.h"

static void put_tally(struct json_object *object, const struct tally *tally, double seconds)
{
	json_add_count(object, "shootdowns", tally->shootdowns);
	json_add_number(object, "shootdowns_per_second", "%.1f", tally->shootdowns / seconds);
	json_add_count(object, "ipis", tally->ipis);
	json_add_number(object, "ipis_per_second", "%.1f", tally->ipis / seconds);
	json_add_number(object, "wait_seconds", "%.6f", tally->wait_ns / 1e9);
	json_add_number(object, "removable_share", "%.3f", share(tally->removable, tally->shootdowns));
	json_add_number(object, "opt_in_share", "%.3f", share(tally->opt_in, tally->shootdowns));
}

static void put_breakdown(struct json_object *object, const struct breakdown *counts, double seconds)
{
	enum cause order[NR_CAUSES];
	int found = rank_causes(counts, order);
	struct json_object *causes;

	put_tally(object, &counts->all, seconds);
	causes = json_add_object(object, "causes");
	for (int i = 0; i < found; i++)
		put_tally(json_add_object(causes, cause_names[order[i]]), &counts->by_cause[order[i]],
			  seconds);
}

static void put_fallback(struct json_object *object, const struct fallback *fallback)
{
	const struct reason *words = find_reason(fallback->reason);

	json_add_text(object, "reason", fallback->reason);
	json_add_count(object, "count", fallback->count);
	json_add_bool(object, "observed", fallback->observed);
	json_add_text(object, "why", words ? words->why : NULL);
	json_add_text(object, "cure", words ? words->cure : NULL);
}

static void put_origin(struct json_object *object, const struct origin *origin)
{
	char *all = must(strdup(origin->frames)), *rest = all, *frame;
	struct json_object *frames;

	json_add_count(object, "shootdowns", origin->count);
	json_add_text(object, "cause", cause_names[origin->cause]);
	json_add_text(object, "mapping", origin->mapping);
	frames = json_add_array(object, "frames");
	while ((frame = strsep(&rest, "\n")) && *frame)
		json_add_text(frames, NULL, frame);
	free(all);
}

static void put_sender(struct json_object *object, const struct sender *sender, double seconds)
{
	struct json_object *fallbacks, *stacks;

	json_add_count(object, "pid", sender->pid);
	json_add_text(object, "name", sender->name);
	json_add_text(object, "cgroup", sender->cgroup);
	json_add_bool(object, "excluded", sender->is_excluded);
	put_breakdown(object, &sender->counts, seconds);
	fallbacks = json_add_array(object, "fallbacks");
	for (size_t i = 0; i < sender->nr_fallbacks; i++)
		put_fallback(json_add_object(fallbacks, NULL), &sender->fallbacks[i]);
	stacks = json_add_array(object, "stacks");
	for (size_t i = 0; i < sender->nr_origins; i++)
		put_origin(json_add_object(stacks, NULL), &sender->origins[i]);
}

void print_survey_json(const struct survey *survey)
{
	struct json_object *report = json_add_object(NULL, NULL), *part;
	struct advice advice = advise(survey);

	json_add_number(report, "seconds", "%.3f", survey->seconds);
	put_breakdown(report, &survey->counts, survey->seconds);
	part = json_add_array(report, "processes");
	for (size_t i = 0; i < survey->nr_senders; i++)
		put_sender(json_add_object(part, NULL), &survey->senders[i], survey->seconds);

	part = json_add_object(report, "latr");
	json_add_bool(part, "loaded", survey->settings->state != LATR_ABSENT);
	json_add_bool(part, "enabled", survey->settings->state == LATR_ON);
	json_add_count(part, "ipis_avoided", survey->latr_avoided);
	json_add_count(part, "ipis_sent", survey->latr_sent);

	part = json_add_object(report, "advice");
	json_add_text(part, "finding", advice.finding);
	json_add_text(part, "command", advice.command);
	print_json(report, 0);
	free(advice.finding);
	free(advice.command);
}
