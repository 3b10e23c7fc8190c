// SPDX-License-Identifier: GPL-2.0
/*
 * When to release. While the program has threads, no arena shrinks by itself.
 * All shrink together when the memory that they have stopped reusing exceeds
 * a threshold for the whole program.
 */
#include <errno.h>
#include <limits.h>

#include "tlbmalloc.h"

#define LEAST_THRESHOLD MIB
#define MOST_THRESHOLD (100 * MIB)

atomic_uint hold_epoch;
__thread unsigned int anchored_epoch;

/*
 * Guards what follows, and arenas.c. The callers of malloc() and free() may
 * hold any lock, so those only try it, and leave the work to a later call.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool holding;
static double busy_cpus = 1;
static long trim, pad;
/* The most that arenas have held since free pages in their middle last went back. */
static long high_water;

/* Read without the lock, to tell whether a review is due. */
static atomic_long growth, growth_for_review, swing_for_review;

/* The ptlbmalloc2 paper's: a tenth of the footprint, and 1% more of that for each busy CPU. */
static long threshold_for(const struct survey *now, double cpus)
{
	long footprint = now->in_heaps + now->mapped + now->slack - now->spare;

	/* With nobody to interrupt, a release is nearly free. */
	if (cpus < IDLE_CPUS)
		return lesser(LEAST_THRESHOLD + footprint / 100, MOST_THRESHOLD);
	return lesser(LEAST_THRESHOLD + footprint / 10, MOST_THRESHOLD) * (1 + cpus / 100);
}

static long doubled_up_to(long value, long goal)
{
	while (value < goal)
		value *= 2;
	return value;
}

/*
 * glibc unmaps an empty heap whatever the trim threshold, unless the heap
 * before it has less room than the pad. That room is at most a swing, plus the
 * block that did not fit. A large pad also draws large blocks out of mappings
 * and into heaps, so it stays small until an arena can have a second heap.
 */
static long pad_for(const struct survey *now)
{
	long wanted = doubled_up_to(STOCK_THRESHOLD, lesser(2 * now->widest_swing, HEAP_SIZE));

	SET(swing_for_review, wanted < HEAP_SIZE ? wanted / 2 : LONG_MAX);
	return high_water < HEAP_SIZE - MMAP_THRESHOLD_MAX ? STOCK_THRESHOLD : wanted;
}

static void follow(const struct survey *now)
{
	/* Out of reach of what we count, but a limit to what calls that bypass us leave behind. */
	long new_trim = doubled_up_to(HEAP_SIZE, 2 * high_water);
	long new_pad = pad_for(now);

	if (new_trim != trim || new_pad != pad) {
		trim = new_trim;
		pad = new_pad;
		arenas_hold(trim, pad);
	}
}

static struct survey take_survey(void)
{
	struct survey now = tally_survey();

	high_water = greater(high_water, now.in_heaps + now.slack);
	return now;
}

static void release(long keep)
{
	/* First, so that what is freed meanwhile counts as slack. */
	tally_released();
	arenas_release(keep);
	arenas_hold(trim, pad);
}

static bool try_lock(int *saved_errno)
{
	*saved_errno = errno;
	return !pthread_mutex_trylock(&lock);
}

static void unlock(int saved_errno)
{
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

/* One arena must not push the peak up while another sits on memory that it has left. */
static void review(void)
{
	struct survey now;
	long threshold;
	int saved;

	if (!try_lock(&saved))
		return;
	if (holding) {
		now = take_survey();
		threshold = threshold_for(&now, busy_cpus > 1 ? busy_cpus : 1);
		follow(&now);
		if (GET(growth) > GET(growth_for_review)) {
			SET(growth, 0);
			if (now.abandoned > threshold)
				release(threshold / 4);
		}
		SET(growth_for_review, threshold / 4);
	}
	unlock(saved);
}

void policy_grew(long bytes)
{
	if (GET(holding) && atomic_fetch_add(&growth, bytes) + bytes > GET(growth_for_review))
		review();
}

void policy_swung(long bytes)
{
	if (GET(holding) && bytes > GET(swing_for_review))
		review();
}

/* @cpus: how many the program kept busy in the last window. @quiet: no count changed in it. */
void policy_tick(double cpus, bool quiet)
{
	struct survey now;
	long threshold, drop;
	bool thorough;

	pthread_mutex_lock(&lock);
	if (holding) {
		busy_cpus = cpus;
		now = take_survey();
		threshold = threshold_for(&now, cpus);
		SET(growth_for_review, threshold / 4);

		/* malloc_trim() costs a shootdown for each hole, so it needs a better reason. */
		drop = high_water - now.in_heaps - now.swings;
		thorough = drop > threshold &&
			   (drop > high_water / 2 || (quiet && cpus < IDLE_CPUS));
		if (thorough || now.spare > threshold)
			release(threshold / 4);
		if (thorough) {
			next.malloc_trim(STOCK_THRESHOLD);
			high_water = now.in_heaps;
		}
		follow(&now);
		tally_next_window();
	}
	pthread_mutex_unlock(&lock);
}

void policy_anchor(void)
{
	int saved;

	if (!try_lock(&saved))
		return;
	anchored_epoch = GET(hold_epoch);
	if (holding)
		arenas_anchor();
	unlock(saved);
}

/* The program frees a block that has a mapping of its own. */
void policy_unmapped(long usable)
{
	int saved;

	if (!arenas_outgrown(usable) || !try_lock(&saved))
		return;
	if (mode != ASIDE)
		arenas_raise_mmap_threshold(usable, holding);
	unlock(saved);
}

/* Start to count, if this glibc does what arenas.c expects. Called once, by a new thread. */
bool policy_check_glibc(void)
{
	long in_heaps, mapped;
	bool obeys;

	pthread_mutex_lock(&lock);
	obeys = mode == WATCHING && arenas_obey(&in_heaps, &mapped);
	if (obeys) {
		tally_start(in_heaps, mapped);
		mode = COUNTING;
	}
	pthread_mutex_unlock(&lock);
	return obeys;
}

void policy_start_holding(void)
{
	struct survey now;

	pthread_mutex_lock(&lock);
	if (mode == COUNTING) {
		holding = true;
		hold_epoch++;
		pad = 0;
		high_water = 0;
		tally_released();
		now = take_survey();
		follow(&now);
	}
	pthread_mutex_unlock(&lock);
}

static void stop_holding(void)
{
	if (holding)
		arenas_restore();
	holding = false;
}

void policy_stop_holding(void)
{
	pthread_mutex_lock(&lock);
	stop_holding();
	pthread_mutex_unlock(&lock);
}

/* For malloc_trim(). Returns whether there was anything to release. */
bool policy_release_now(size_t keep)
{
	int saved = errno;
	bool any;

	pthread_mutex_lock(&lock);
	any = holding && take_survey().slack;
	if (holding)
		release(keep < INT_MAX ? keep : INT_MAX);
	unlock(saved);
	return any;
}

/* Leave the thresholds to the program for good. Returns false if that had happened already. */
bool policy_step_aside(void)
{
	int saved = errno;
	bool first;

	pthread_mutex_lock(&lock);
	stop_holding();
	first = atomic_exchange(&mode, ASIDE) != ASIDE;
	unlock(saved);
	return first;
}

/* The thread that held the lock is gone, and so is the timer that would release. */
void policy_after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	stop_holding();
}
