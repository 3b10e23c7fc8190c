// SPDX-License-Identifier: GPL-2.0
/* Rule 4: a state retires when its targets have flushed, and they soon do. */
#include "harness/steps.h"

TEST(retired_state_leaves_no_translation, NOTHING, .guards = "PROOF",
	.shows = "munmap_deferred retired")
{
	static int round;
	char *memory;

	tune("deadline_ms", 1);
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	/* A new setting drains. That needs no tick, after which PREEMPT_RT would flush anyway. */
	if (round++ % 2)
		tune("deadline_ms", 2);
	NEED(falls_to_zero("pending_states"));
	CHECK(peer_read(memory) == FAULT);
}

TEST(sweep_of_a_few_pages_leaves_no_translation, NOTHING, .guards = "PRECISE",
	.shows = "sweeps_precise", .rounds = 10)
{
	check_sweep_of_a_few_pages();
}

TEST(state_retires_although_its_target_never_sweeps, NOTHING, .guards = "TICK,SWITCH,DEADLINE",
	.shows = "munmap_deferred retired", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE);

	unmap(memory, PAGE);
	CHECK(falls_to_zero("pending_states"));
	CHECK(!counter("held_bytes") && peer_read(memory) == FAULT);
}

TEST(thread_never_outruns_its_own_munmap, NOTHING, .guards = "SWITCH", .shows = "munmap_deferred")
{
	char *memory;

	need_real_time();
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	run_on(PEER_CPU);
	CHECK(try_read(memory) == FAULT);
	run_on(BODY_CPU);
}

TEST(held_memory_stays_under_the_budget, NOTHING, .guards = "BUDGET",
	.shows = "munmap_deferred forced_budget")
{
	char *memory;

	tune("budget_kb", 64);
	memory = map_used(NULL, 32 * PAGE);
	for (size_t offset = 0; offset < 32 * PAGE; offset += 8 * PAGE) {
		unmap(memory + offset, 8 * PAGE);
		CHECK(counter("held_bytes") <= 64 * 1024);
	}
	/* On a slow kernel the peer ticks while the gauge is read, so leave it no such time. */
	memory = map_used(NULL, 24 * PAGE);
	unmap(memory, 12 * PAGE);
	unmap(memory + 12 * PAGE, 12 * PAGE);
	CHECK(counter("held_bytes") <= 64 * 1024);
}

/* The last page that is mapped keeps all of a huge one. Anything may drain the ring meanwhile. */
TEST(part_of_a_huge_page_counts_as_all_of_it, NOTHING, .guards = "WHOLE_FOLIO",
	.shows = "munmap_deferred", .rounds = 5)
{
	long deferred = counter("munmap_deferred"), held;

	hold_for_long();
	peer_touch(map_huge(ARENA), PAGE);
	map_at(ARENA, HUGE - PAGE, PROT_NONE, PRIVATE, -1);
	unmap(ARENA + HUGE - PAGE, PAGE);
	held = counter("held_bytes");
	CHECK(held >= (long)HUGE || !held || counter("munmap_deferred") != deferred + 1);
}

TEST(with_no_deadline_a_tickless_cpu_is_left_alone, NOTHING, .shows = "munmap_deferred",
	.rounds = 1)
{
	long forced = counter("forced_deadline");
	char *memory = map_used(NULL, PAGE);

	tune("deadline_ms", 0);
	unmap(memory, PAGE);
	usleep(600000);
	CHECK(counter("forced_deadline") == forced);
	CHECK(peer_read(map_fresh(memory, PAGE)) == 0);
}
