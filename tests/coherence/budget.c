// SPDX-License-Identifier: GPL-2.0
/* The budget counts what a reference really keeps. */
#include "harness.h"

/*
 * The program can free the rest behind latr's back. The first page may be one that
 * this CPU has just paid for, and anything may drain the ring meanwhile.
 */
TEST(part_of_a_huge_page_counts_as_all_of_it, .shows = "munmap_deferred", .rounds = 5)
{
	long deferred = counter("munmap_deferred"), held;

	hold_for_long();
	peer_touch(map_huge(ARENA), PAGE);
	peer_touch(map_huge(ARENA + HUGE), PAGE);
	unmap(ARENA + HUGE - PAGE, PAGE);
	unmap(ARENA + HUGE, PAGE);
	held = counter("held_bytes");
	CHECK(held >= (long)HUGE || !held || counter("munmap_deferred") != deferred + 2);
}
