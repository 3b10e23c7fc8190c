// SPDX-License-Identifier: GPL-2.0
/* The runs of an experiment: their sides, their order, and when to stop. */
#include <math.h>

#include "ab/ab.h"

/* Attaching and detaching hooks sends IPIs of its own, some of them late. */
#define SETTLE_SECONDS	0.1

/* @lease is -1 where only a library is compared. */
void prepare_experiment(struct experiment *ab, int lease)
{
	ab->subject = describe_subject(ab);
	ab->counters = lease >= 0 ? list_counters() : NULL;
	for (struct metric *metric = ab->metrics; metric < ab->metrics + NR_METRICS; metric++)
		for (int side = 0; metric->key && side < NR_SIDES; side++)
			metric->samples[side] = must(calloc(MAX_RUNS, sizeof(double)));
}

static bool is_lazy(const struct experiment *ab, enum side side)
{
	return side == LATR && !ab->trial.without_latr;
}

/* The stock side excludes the target, in case someone else has latr on for it. */
static void switch_to(const struct experiment *ab, int lease, enum side side)
{
	static const char *in_force = "";
	struct scope scope = {};
	const char *refusal;

	if (is_lazy(ab, side))
		scope = trial_scope(&ab->trial, &ab->target);
	else
		add_target(&scope.excluded, &ab->target);
	if (!strcmp(in_force, scope_text(&scope)))
		return;
	in_force = scope_text(&scope);
	refusal = write_lease(lease, &scope);
	if (refusal)
		die(EXIT_FAILED, "cannot switch latr %s: %s", is_lazy(ab, side) ? "on" : "off", refusal);
}

/* A run counts only if it had the side that we asked for, and the same as all before it. */
static void check_side(struct experiment *ab, int lease, enum side side)
{
	const char *trouble = lease_trouble(lease);
	const struct target *exclusion;
	struct features on;
	struct scope scope;

	if (trouble)
		die(EXIT_FAILED, "the comparison is void: %s", trouble);
	scope = read_scope();
	exclusion = find_cover(&scope.excluded, &ab->target);
	if (exclusion)
		die(EXIT_FAILED, "there is nothing to compare, because %s is excluded from latr",
		    describe_target(exclusion));

	on = features_in_state("on");
	if (side == LATR && !ab->features[side])
		warn_of_other_features(&ab->trial);
	ab->features[side] = ab->features[side] ?: join_features(&on);
	if (strcmp(ab->features[side], join_features(&on)) || (is_lazy(ab, side) && !on.count))
		die(EXIT_FAILED, "the comparison is void: someone else switched latr's features meanwhile");
}

static void show_progress(const struct experiment *ab, long pair, enum side side,
			  const double values[NR_METRICS])
{
	const char *outputs = "", *stage = ab->stage;

	for (int id = 0; id < ab->nr_outputs; id++)
		outputs = text_of("%s, %s %.10g%s", outputs, ab->metrics[id].label, values[id],
				  ab->metrics[id].unit);
	if (!stage && pair < 0)
		stage = text_of("warm-up %ld/%lu", pair + (long)ab->warmups + 1, ab->warmups);
	notice("%s, %-5s  %.3f s, %.0f IPIs%s", stage ?: text_of("run %ld/%lu", pair + 1, ab->runs),
	       side == LATR && ab->name ? ab->name : side_names[side], values[TIME], values[IPIS], outputs);
}

/* A negative @pair is a warm-up. Returns false if we were interrupted. */
bool run_once(struct experiment *ab, int lease, long pair, enum side side)
{
	struct counter *counters = lease >= 0 && side == LATR && pair >= 0 ? list_counters() : NULL;
	double values[NR_METRICS] = {};

	if (lease >= 0)
		switch_to(ab, lease, side);
	if (!settle(ab, lease >= 0 ? SETTLE_SECONDS : 0))
		return false;
	if (lease >= 0)
		check_side(ab, lease, side);
	if (counters)
		sample_counters(counters);
	if (!measure(ab, side, values))
		return false;
	if (lease >= 0)
		check_side(ab, lease, side);
	if (counters)
		sample_counters(counters);

	for (size_t i = 0; counters && counters[i].name; i++)
		ab->counters[i].total += is_gauge(counters[i].name) ? 0 : counters[i].shown;
	for (int id = 0; id < NR_METRICS && pair >= 0; id++)
		if (ab->metrics[id].samples[side])
			ab->metrics[id].samples[side][pair] = values[id];
	show_progress(ab, pair, side, values);
	return true;
}

/*
 * With --until-decided, the planned runs grow by half for as long as a goal is undecided, so
 * that the samples are judged only a few times. Two pairs are the least that can be judged.
 */
static bool needs_another_pair(struct experiment *ab, double seconds_so_far)
{
	if (!ab->time_limit || ab->pairs < 2)
		return ab->pairs < ab->runs;
	if (ab->pairs == MAX_RUNS || seconds_so_far + ab->pair_seconds > ab->time_limit)
		return false;
	if (ab->pairs < ab->runs)
		return true;
	analyse(ab);
	if (!ab->runs_needed)
		return false;
	ab->runs = fmin(ab->runs + ab->runs / 2, MAX_RUNS);
	notice("inconclusive after %lu runs a side; going on to %lu", ab->pairs, ab->runs);
	return true;
}

void run_pairs(struct experiment *ab, int lease)
{
	double start = monotonic_seconds();

	for (long pair = -(long)ab->warmups; needs_another_pair(ab, monotonic_seconds() - start); pair++) {
		for (int turn = 0; turn < NR_SIDES; turn++)
			if (!run_once(ab, lease, pair, side_at(pair, turn)))
				return;
		ab->pairs += pair >= 0;
		ab->pair_seconds = (monotonic_seconds() - start) / (pair + ab->warmups + 1);
	}
}
