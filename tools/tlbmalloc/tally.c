// SPDX-License-Identifier: GPL-2.0
/*
 * What each heap holds, and how much of that it keeps reusing. A block counts
 * for the heap that its address lies in, whichever thread frees it.
 *
 * Only `live` is exact. Threads may race on the marks beside it, which then
 * lag by one update.
 */
#include "tlbmalloc.h"

#define BATCH (64 * KIB)
/* A heap that has reused this fraction of its slack may be on its way to reusing all of it. */
#define SIGN_OF_REUSE 32

struct tally {
	atomic_long live;	/* bytes in use, less those from before counting began */
	atomic_long held;	/* the most since the last release */
	atomic_long record;	/* the most ever */
	atomic_long trough;	/* the least since the record, within this window */
	atomic_long swing;	/* the largest rise from a trough in this window */
	atomic_long last_swing;	/* and in the one before */
} __attribute__((aligned(64)));

__thread struct thread_tally thread_tally;
uintptr_t main_arena_start;

static struct tally tallies[TALLIES];
static long in_heaps_at_start;
static atomic_long mapped_now;

void tally_start(long in_heaps, long mapped)
{
	in_heaps_at_start = in_heaps;
	SET(mapped_now, mapped);
}

void tally_hand_in(unsigned int index, long bytes)
{
	struct tally *tally = &tallies[index];
	long live = atomic_fetch_add(&tally->live, bytes) + bytes;
	long rise = live - GET(tally->trough);
	long growth = live - GET(tally->held);

	timer_note_activity();
	if (live > GET(tally->record)) {
		SET(tally->record, live);
		SET(tally->trough, live);
	} else if (rise < 0) {
		SET(tally->trough, live);
	} else if (rise > GET(tally->swing)) {
		SET(tally->swing, rise);
		if (index != MAIN_TALLY)
			policy_swung(rise);
	}
	if (growth > 0) {
		SET(tally->held, live);
		policy_grew(growth);
	}
}

void tally_mapped(long bytes)
{
	atomic_fetch_add(&mapped_now, bytes);
	timer_note_activity();
	if (bytes > 0)
		policy_grew(bytes);
}

/* Only a thread whose end we will see may keep counts to itself. */
void tally_start_batching(void)
{
	thread_tally.batch = BATCH;
}

void tally_stop_batching(void)
{
	thread_tally.batch = 0;
	for (unsigned int index = 0; index < TALLIES; index++) {
		long bytes = thread_tally.pending[index];

		thread_tally.pending[index] = 0;
		if (bytes)
			tally_hand_in(index, bytes);
	}
}

struct survey tally_survey(void)
{
	struct survey sum = {
		.in_heaps = in_heaps_at_start,
		.mapped = greater(GET(mapped_now), 0),
	};

	for (struct tally *tally = tallies; tally < tallies + TALLIES; tally++) {
		long live = GET(tally->live);
		long slack = greater(GET(tally->held) - live, 0);
		long swing = greater(GET(tally->swing), GET(tally->last_swing));

		sum.in_heaps += live;
		sum.slack += slack;
		sum.spare += greater(slack - swing, 0);
		sum.abandoned += greater(slack - swing * SIGN_OF_REUSE, 0);
		sum.swings += swing;
		if (tally != &tallies[MAIN_TALLY])
			sum.widest_swing = greater(sum.widest_swing, swing);
	}
	/* A library that is bound straight to libc can allocate what the program then frees. */
	sum.in_heaps = greater(sum.in_heaps, 0);
	return sum;
}

void tally_released(void)
{
	for (struct tally *tally = tallies; tally < tallies + TALLIES; tally++)
		SET(tally->held, GET(tally->live));
}

void tally_next_window(void)
{
	for (struct tally *tally = tallies; tally < tallies + TALLIES; tally++) {
		SET(tally->last_swing, atomic_exchange(&tally->swing, 0));
		SET(tally->trough, GET(tally->live));
	}
}
