// SPDX-License-Identifier: GPL-2.0
/* latrctl ab: the order of the runs, and when to stop. ab.h defines the terms. */
#include <math.h>

#include "ab/ab.h"
#include "commands.h"

/* Attaching and detaching hooks sends IPIs of its own, some of them late. */
#define SETTLE_SECONDS	0.1

static void allocate_samples(struct experiment *ab)
{
	for (struct metric *metric = ab->metrics; metric < ab->metrics + NR_METRICS; metric++)
		for (int side = 0; metric->key && side < NR_SIDES; side++)
			metric->samples[side] = must(calloc(MAX_RUNS, sizeof(double)));
}

/* The stock side excludes the target, in case someone else has latr on for it. */
static void switch_to(const struct experiment *ab, int lease, enum side side)
{
	struct scope scope = {};
	const char *refusal;

	if (side == LATR)
		scope = trial_scope(&ab->trial, &ab->target);
	else
		add_target(&scope.excluded, &ab->target);
	refusal = write_lease(lease, &scope);
	if (refusal)
		die(EXIT_FAILED, "cannot switch latr %s: %s", side == LATR ? "on" : "off", refusal);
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
	if (strcmp(ab->features[side], join_features(&on)) || (side == LATR && !on.count))
		die(EXIT_FAILED, "the comparison is void: someone else switched latr's features meanwhile");
}

static void show_progress(const struct experiment *ab, long pair, enum side side,
			  const double values[NR_METRICS])
{
	const char *outputs = "";

	for (int id = 0; id < ab->nr_outputs; id++)
		outputs = text_of("%s, %s %.10g%s", outputs, ab->metrics[id].label, values[id],
				  ab->metrics[id].unit);
	notice("%s %ld/%lu, %-5s  %.3f s, %.0f IPIs%s", pair < 0 ? "warm-up" : "run",
	       pair < 0 ? pair + (long)ab->warmups + 1 : pair + 1, pair < 0 ? ab->warmups : ab->runs,
	       side_names[side], values[TIME], values[IPIS], outputs);
}

/* A negative @pair is a warm-up. Returns false if we were interrupted. */
static bool run_once(struct experiment *ab, int lease, long pair, enum side side)
{
	struct counter *counters = lease >= 0 && side == LATR && pair >= 0 ? list_counters() : NULL;
	double values[NR_METRICS] = {};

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

static void run_all(struct experiment *ab, int lease)
{
	enum side current = NR_SIDES;
	double start = monotonic_seconds();

	for (long pair = -(long)ab->warmups; needs_another_pair(ab, monotonic_seconds() - start); pair++) {
		for (int turn = 0; turn < NR_SIDES; turn++) {
			enum side side = side_at(pair, turn);

			if (lease >= 0 && side != current)
				switch_to(ab, lease, side);
			current = side;
			if (!settle(ab, lease >= 0 ? SETTLE_SECONDS : 0) || !run_once(ab, lease, pair, side))
				return;
		}
		ab->pairs += pair >= 0;
		ab->pair_seconds = (monotonic_seconds() - start) / (pair + ab->warmups + 1);
	}
}

static void conduct(struct experiment *ab)
{
	int lease;

	find_libraries(&ab->trial);
	lease = open_trial_lease(&ab->trial, "switch latr on and off");
	require_target(&ab->target);
	ab->subject = describe_subject(ab);
	ab->counters = lease >= 0 ? list_counters() : NULL;
	allocate_samples(ab);
	if (ab->period && !ab->time_limit)
		notice("this takes at least %.0f s", 2 * (ab->runs + ab->warmups) * ab->period);

	watch_interruptions();
	run_all(ab, lease);
	if (lease >= 0)
		close(lease);
	if (ab->interrupted_by)
		notice("interrupted after %lu of %lu pairs of runs; latr is as it was before", ab->pairs,
		       ab->runs);
}

static int compare_sides(int argc, char **argv)
{
	struct experiment ab;

	parse_experiment(&ab, argc, argv);
	if (ab.html)
		require_writable(ab.html);

	conduct(&ab);
	if (ab.pairs >= 2) {
		analyse(&ab);
		if (ab.json)
			print_ab_json(&ab);
		else
			print_ab_table(&ab);
		fflush(stdout);
		if (ab.html) {
			save_file(ab.html, html_report(&ab));
			notice("the report is in %s", ab.html);
		}
	}
	if (ab.interrupted_by)
		die_of(ab.interrupted_by);
	if (ab.fail_on_regression && (ab.outcome == WORSE || ab.outcome == MIXED))
		return EXIT_REGRESSION;
	return EXIT_OK;
}

const struct command ab_command = {
	.name = "ab",
	.run = compare_sides,
	.arguments = "[OPTIONS] [-- COMMAND [ARGUMENT...]]",
	.summary = "Compare a command or a running service under stock and latr",
	.details =
	"  --runs N           Measured runs of each side; default 10\n"
	"  --warmup N         Unmeasured runs of each side before them; default 1\n"
	"  --until-decided SECONDS\n"
	"                     Add runs while the result is inconclusive, up to this limit\n"
	"  --confidence PCT   Of each interval; default 99\n"
	"  --threshold PCT    A smaller change is negligible; default 1\n"
	"  --margin PCT       Say \"unchanged\" only if a change this large is ruled out;\n"
	"                     default 5\n"
	"  --fail-on-regression\n"
	"                     Exit with 5 if time or a --metric is worse with latr\n"
	"  -j, --json         Print JSON instead of a table\n"
	"  --html FILE        Also write a report with plots\n"
	TRIAL_HELP
	"\n"
	"To compare numbers in the command's output; repeat for each:\n"
	"  --metric REGEX     The one in parentheses, or else the one after the match\n"
	"  --name NAME        What to call the --metric before it\n"
	"  --better WAY       Whether `higher` or `lower` is better for it\n"
	"  --unit UNIT        Convert it, a time whose unit varies, to ns, us, ms or s\n"
	"\n"
	"To switch latr for something that is running already:\n"
	"  --cgroup PATH, --pid PID, --system\n"
	"                     The service. A COMMAND is then its load generator\n"
	"  --period SECONDS   With no COMMAND, the length of each run; default 10\n"
	"\n"
	"Examples:\n"
	"  latrctl ab --html report.html -- pbzip2 -kf big.tar\n"
	"  latrctl ab --cgroup /system.slice/apache2.service --until-decided 900 \\\n"
	"      --metric Requests/sec --name throughput --better higher \\\n"
	"      --metric '^ +99%' --name p99 --better lower --unit ms \\\n"
	"      -- wrk -L -d 10 http://localhost/\n",
};
