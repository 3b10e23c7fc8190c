// SPDX-License-Identifier: GPL-2.0
/* latrctl tune: the race between the candidates, and the confirmation of its winner. */
#include <math.h>
#include <sys/time.h>

#include "commands.h"
#include "tune/tune.h"

#define FIRST_VERDICT	3	/* rounds */
#define MOST_ROUNDS	12

static double seconds_left(const struct tuning *tuning)
{
	return tuning->deadline - monotonic_seconds();
}

/* In percent. */
static double gain_of(const struct candidate *candidate)
{
	const struct metric *goal = main_goal(&candidate->race);

	return isnan(goal->percent.mean) ? 0 : goal->percent.mean * (goal->better == HIGHER ? 1 : -1);
}

/* Of those still in the race, the simplest that is at most @slack behind the best, and has most of its gain; or NULL. */
static const struct candidate *find_leader(const struct tuning *tuning, double slack)
{
	double best = -INFINITY;

	for_each_candidate(each, tuning)
		if (!each->dropped_after)
			best = fmax(best, gain_of(each));
	for_each_candidate(each, tuning)
		if (!each->dropped_after && gain_of(each) >= best - fmin(slack, fabs(best) / 4))
			return each;
	return NULL;
}

/* The same rounds, judged with @other in the place of stock. */
static bool beats(const struct candidate *one, const struct candidate *other)
{
	struct experiment duel = one->race;

	for (int id = 0; id < NR_METRICS; id++)
		duel.metrics[id].samples[STOCK] = other->race.metrics[id].samples[LATR];
	analyse(&duel);
	return duel.outcome == BETTER;
}

/* Returns how many are left. */
static size_t drop_losers(struct tuning *tuning, unsigned long rounds)
{
	const struct candidate *leader;
	size_t left = 0;

	for_each_candidate(each, tuning)
		if (!each->dropped_after && each->race.outcome == WORSE)
			each->dropped_after = rounds;
	leader = find_leader(tuning, 0);
	for_each_candidate(each, tuning) {
		if (!each->dropped_after && each != leader && beats(leader, each))
			each->dropped_after = rounds;
		if (each->dropped_after == rounds)
			notice("dropping `%s`", each->race.name);
		left += !each->dropped_after;
	}
	return left;
}

/* Every second round runs backwards, so that a drift favours nobody. Stock's place is after the last candidate. */
static bool run_round(struct tuning *tuning, unsigned long round)
{
	struct experiment *stock = &tuning->request;

	for (size_t turn = 0; turn <= tuning->nr_candidates; turn++) {
		size_t at = round % 2 ? tuning->nr_candidates - turn : turn;
		struct experiment *ab = at == tuning->nr_candidates ? stock : &tuning->candidates[at].race;

		ab->stage = text_of("round %lu", round + 1);
		if ((ab == stock || !tuning->candidates[at].dropped_after) &&
		    !run_for(tuning, ab, round, ab == stock ? STOCK : LATR))
			return false;
	}
	stock->stage = NULL;
	for_each_candidate(each, tuning) {
		if (each->dropped_after)
			continue;
		for (int id = 0; id < NR_METRICS; id++)
			each->race.metrics[id].samples[STOCK] = stock->metrics[id].samples[STOCK];
		if (++each->race.pairs >= 2)
			analyse(&each->race);
	}
	return true;
}

/* It takes about half of the time that is left. */
static bool race(struct tuning *tuning)
{
	double reserve = seconds_left(tuning) / 2, round_seconds = 0;

	for (unsigned long round = 0; round < MOST_ROUNDS; round++) {
		double before = seconds_left(tuning);

		if (round >= 2 && before - round_seconds < reserve)
			break;
		if (!run_round(tuning, round))
			return false;
		round_seconds = before - seconds_left(tuning);
		if (round + 1 >= FIRST_VERDICT && drop_losers(tuning, round + 1) <= 1)
			break;
	}
	return true;
}

static void confirm(struct tuning *tuning)
{
	struct experiment *ab = &tuning->confirmation;

	*ab = experiment_with(tuning, tuning->winner->race.trial);
	ab->warmups = 0;
	ab->time_limit = fmax(seconds_left(tuning), 0.01);
	notice("confirming `%s` on fresh runs, with %s left", ab->name, describe_duration(ab->time_limit));
	run_pairs(ab, tuning->lease);
	tuning->interrupted_by = ab->interrupted_by;
	if (ab->pairs < 2)
		return;
	analyse(ab);
	tuning->outcome = ab->outcome == BETTER || ab->outcome == INCONCLUSIVE ? ab->outcome : SAME;
}

static void choose(struct tuning *tuning)
{
	tuning->outcome = INCONCLUSIVE;
	if (!look(tuning) || tuning->idle)
		return;
	for_each_candidate(each, tuning)
		notice("candidate: %s", each->race.name);
	if (tuning->nr_candidates > 1 && !race(tuning))
		return;
	/* A candidate with more to it has to have shown that it is better, or at least look far better. */
	tuning->winner = find_leader(tuning, tuning->request.margin);
	if (tuning->winner)
		confirm(tuning);
	else
		tuning->outcome = SAME;
}

static int tune(int argc, char **argv)
{
	static struct tuning tuning;
	struct experiment *request = &tuning.request;
	struct itimerval limit = {};

	parse_experiment(request, argc, argv);
	if (request->html)
		require_writable(request->html);
	tuning.lease = open_lease("switch latr on and off");
	require_target(&request->target);

	watch_interruptions();
	tuning.deadline = monotonic_seconds() + request->time_limit;
	limit.it_value = (struct timeval){ request->time_limit, 1e6 * fmod(request->time_limit, 1) };
	setitimer(ITIMER_REAL, &limit, NULL);
	choose(&tuning);
	close(tuning.lease);

	report_tuning(&tuning);
	if (tuning.interrupted_by && tuning.interrupted_by != SIGALRM)
		die_of(tuning.interrupted_by);
	return EXIT_OK;
}

const struct command tune_command = {
	.name = "tune",
	.run = tune,
	.arguments = "[OPTIONS] [-- COMMAND [ARGUMENT...]]",
	.summary = "Find the best configuration for a command or a running service",
	.details =
	"  --time-limit SECONDS\n"
	"                     For all runs together; default 600\n"
	"  --runs N           Fresh runs of the winner and of stock, and more while the\n"
	"                     result is inconclusive; default 10\n"
	"  --warmup N         Unmeasured runs at the start; default 1\n"
	EXPERIMENT_HELP
	"\n"
	"Examples:\n"
	"  latrctl tune -- pbzip2 -kf big.tar\n"
	"  latrctl tune --cgroup /system.slice/apache2.service \\\n"
	"      --metric Requests/sec --better higher -- wrk -d 5 http://localhost/\n",
};
