// SPDX-License-Identifier: GPL-2.0
/* What an experiment means, in sentences. The first speaks only of the goals. */
#include <math.h>

#include "ab/ab.h"

#define MAX_SENTENCES	12
#define ANY_CHANGE	(1 << CHANGED | 1 << BETTER | 1 << WORSE)

/* Such as "12.0% fewer IPIs", or only the label if it did not change. */
static char *mention(const struct metric *metric)
{
	const char *direction = verdict_names[metric->verdict];

	if (!is_change(metric))
		return text_of("%s", metric->label);
	if (metric->is_count)
		direction = metric->verdict == LOWER ? "fewer" : "more";
	if (isnan(metric->percent.mean))
		return text_of("%s %s", direction, metric->label);
	return text_of("%.1f%% %s %s", fabs(metric->percent.mean), direction, metric->label);
}

/* "a, b and c", of the goals or of the other metrics that have one of the @outcomes; or NULL. */
char *list_metrics(const struct experiment *ab, bool goals, unsigned int outcomes)
{
	char *list = NULL, *last = NULL;

	for_each_metric(metric, ab) {
		if (metric->is_goal != goals || !(outcomes & 1 << metric->outcome))
			continue;
		if (last)
			list = list ? text_of("%s, %s", list, last) : last;
		last = mention(metric);
	}
	return list ? text_of("%s and %s", list, last) : last;
}

static char *headline(const struct experiment *ab)
{
	const char *goals = list_metrics(ab, true, 1 << ab->outcome);

	switch (ab->outcome) {
	case BETTER:
		return text_of("Better with latr: %s.", goals);
	case WORSE:
		return text_of("Worse with latr: %s.", goals);
	case MIXED:
		return text_of("Mixed with latr: %s, but %s.", list_metrics(ab, true, 1 << BETTER),
			       list_metrics(ab, true, 1 << WORSE));
	case CHANGED:
		return text_of("With latr: %s.", list_metrics(ab, true, ANY_CHANGE));
	case INCONCLUSIVE:
		return text_of("Inconclusive: these runs cannot tell whether latr changes %s.", goals);
	default:
		return text_of("Unchanged: latr makes no difference that matters to %s.", goals);
	}
}

char *describe_duration(double seconds)
{
	if (seconds < 120)
		return text_of("%.0f s", ceil(seconds));
	if (seconds < 7200)
		return text_of("%.0f minutes", seconds / 60);
	return text_of("%.0f hours", seconds / 3600);
}

static char *how_to_decide(const struct experiment *ab)
{
	double seconds = (ab->runs_needed + ab->warmups) * ab->pair_seconds;

	if (ab->runs_needed > MAX_RUNS)
		return text_of("Not even %d runs would decide it; use longer runs, a quieter machine or a wider --margin.",
			       MAX_RUNS);
	return text_of("%sAbout %lu runs a side would decide it, in %s: use --runs %lu, or %s.",
		       ab->time_limit && !ab->interrupted_by ? "The time limit came first. " : "",
		       ab->runs_needed, describe_duration(seconds), ab->runs_needed,
		       ab->time_limit ? "a longer limit" : "--until-decided with a limit in seconds");
}

/* Its rise over all of latr's runs. */
unsigned long long counter_rise(const struct experiment *ab, const char *name)
{
	for (const struct counter *counter = ab->counters; counter && counter->name; counter++)
		if (!strcmp(counter->name, name))
			return counter->total;
	return 0;
}

static bool latr_did_nothing(const struct experiment *ab)
{
	return ab->counters && !ab->trial.preload && !counter_rise(ab, "ipis_avoided") && !counter_rise(ab, "refilled") &&
	       !counter_rise(ab, "prefault_mapped");
}

static bool service_was_idle(const struct experiment *ab)
{
	const struct metric *cpu = &ab->metrics[CPU];

	return ab->has_service && fmax(cpu->of[STOCK].mean, cpu->of[LATR].mean) <=
				  IDLE_SHARE * (ab->period ?: ab->metrics[TIME].of[STOCK].mean);
}

/* Whether purges cause most of the shootdowns that are left, and more than a stray few. */
static bool lacks_dontneed(const struct experiment *ab)
{
	double purges = (double)counter_rise(ab, "kernel_madvise") / ab->pairs;

	return purges > STRAY_IPIS_PER_SECOND && 2 * purges > ab->metrics[SHOOTDOWNS].of[LATR].mean &&
	       !strstr(ab->features[LATR], "dontneed");
}

static char **explain_goals(const struct experiment *ab, char **next)
{
	const char *undirected = list_metrics(ab, true, 1 << CHANGED);
	const char *undecided = list_metrics(ab, true, 1 << INCONCLUSIVE);
	const char *same = list_metrics(ab, true, 1 << SAME);

	if (undirected && ab->outcome != CHANGED)
		*next++ = text_of("Also %s.", undirected);
	if (undirected)
		*next++ = text_of("To have that judged, put `--better higher` or `--better lower` after its --metric.");
	if (undecided && ab->outcome != INCONCLUSIVE)
		*next++ = text_of("The change in %s is inconclusive.", undecided);
	if (undecided && !latr_did_nothing(ab) && !lacks_dontneed(ab))
		*next++ = how_to_decide(ab);
	if (same && ab->outcome != SAME)
		*next++ = text_of("There is no difference that matters in %s.", same);
	if (ab->has_service && ab->command && !ab->nr_outputs && ab->outcome == SAME)
		*next++ = text_of("If the load generator runs for a fixed time, compare its result with --metric.");
	return next;
}

/* Sentences, ending with NULL. The first is the answer. */
char **conclusions(const struct experiment *ab)
{
	char **all = must(calloc(MAX_SENTENCES, sizeof(*all))), **next = all;
	const char *effects = list_metrics(ab, false, ANY_CHANGE);
	bool fewer_ipis = ab->metrics[IPIS].verdict == LOWER || ab->metrics[SHOOTDOWNS].verdict == LOWER;

	if (service_was_idle(ab)) {
		*next++ = text_of("Nothing was measured: the service was idle.");
		*next++ = text_of(ab->command ? "Check that the command sends its load to that service." :
					"Start its load, or give a load generator after --.");
		return all;
	}
	*next++ = headline(ab);
	next = explain_goals(ab, next);
	if (effects)
		*next++ = text_of("The runs with latr had %s.%s", effects,
				  fewer_ipis && ab->outcome != BETTER && ab->outcome != CHANGED ?
				  " Fewer IPIs alone are no gain." : "");
	if (lacks_dontneed(ab))
		*next++ = text_of("Most of the shootdowns that are left come from madvise. To avoid those, add `--features default,dontneed`.");
	else if (latr_did_nothing(ab))
		*next++ = text_of("latr found nothing to do, so more runs would not help; `latrctl top` shows who causes shootdowns.");
	if (!ab->features[LATR])
		*next++ = text_of("Only libtlbmalloc.so was compared, without the module.");
	else if (*ab->features[STOCK])
		*next++ = text_of("latr was on for other processes, so the stock side passed through its hooks too.");
	return all;
}
