// SPDX-License-Identifier: GPL-2.0
/* Measurements with the two threads of the coherence tests, each in a process of its own. */
#include "coherence/harness.h"
#include "util/interrupts.h"
#include "verify/probes.h"

#define STALE_TRIES	200
#define BATCHES		9
#define BATCH_NS	25e6
#define TURNS_PER_LOOK	32

static _Noreturn void answer(double first, double second)
{
	finish(PASSED, "%f %f", first, second);
}

/*
 * Count the reads of an unmapped page that succeed. Only a TLB entry that outlived its PTE can
 * serve one. A machine that keeps no such entry would pass the checks even with a faulty module.
 */
static void count_stale_reads(void)
{
	int stale = 0;

	for (int i = 0; i < STALE_TRIES; i++) {
		char *page = map_used(NULL, PAGE);

		unmap(page, PAGE);
		stale += peer_read(page) != FAULT;
	}
	answer(stale, STALE_TRIES);
}

static void map_touch_and_unmap(void)
{
	char *page = map_fresh(NULL, PAGE);

	*page = OLD;
	unmap(page, PAGE);
}

static void touch_and_purge(void)
{
	static char *page;

	page = page ?: map_fresh(NULL, PAGE);
	*page = OLD;
	purge(page, PAGE);
}

static double nanoseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Returns the time of one turn, and adds to @all_turns. */
static double time_batch(void (*turn)(void), long *all_turns)
{
	double start = nanoseconds(), spent;
	long turns = 0;

	do {
		for (int i = 0; i < TURNS_PER_LOOK; i++)
			turn();
		turns += TURNS_PER_LOOK;
		spent = nanoseconds() - start;
	} while (spent < BATCH_NS);
	*all_turns += turns;
	return spent / turns;
}

/* What the other CPUs receive is not our doing. */
static struct interrupts interrupts_of_our_cpus(void)
{
	struct interrupts all = read_interrupts(), ours = { .at = all.at };

	for (size_t i = 0; i < all.nr_cpus; i++)
		if ((int)all.at[i].cpu == site.cpus[BODY_CPU] || (int)all.at[i].cpu == site.cpus[PEER_CPU])
			ours.at[ours.nr_cpus++] = all.at[i];
	return ours;
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

/* The median batch's time for a turn, after one batch to warm up; and the IPIs for a turn. */
static void time_loop(void (*turn)(void))
{
	struct interrupts before, after;
	double times[BATCHES];
	long turns = 0;

	time_batch(turn, &(long){ 0 });
	before = interrupts_of_our_cpus();
	for (int i = 0; i < BATCHES; i++)
		times[i] = time_batch(turn, &turns);
	after = interrupts_of_our_cpus();
	qsort(times, BATCHES, sizeof(*times), by_value);
	answer(times[BATCHES / 2], (double)interrupts_between(&before, &after, CALL_ROW) / turns);
}

/* Returns only if @name is no probe's. */
void run_if_probe(const char *name)
{
	bool stale = !strcmp(name, STALE_PROBE), unmaps = !strcmp(name, MUNMAP_LOOP);
	bool alone = !strcmp(name, LONE_PURGE_LOOP);

	if (!stale && !unmaps && !alone && strcmp(name, PURGE_LOOP))
		return;
	run_on(BODY_CPU);
	if (!alone)
		start_peer();
	if (stale)
		count_stale_reads();
	else
		time_loop(unmaps ? map_touch_and_unmap : touch_and_purge);
}
