// SPDX-License-Identifier: GPL-2.0
/* A thread that was away while latr worked comes back. parking.c and recycle.c have more such tests. */
#include "harness/steps.h"

#define SIZE (8 * PAGE)

static void check_peer_shares(char *memory)
{
	for (size_t offset = 0; offset < SIZE; offset += PAGE) {
		memory[offset] = NEW;
		CHECK(peer_read(memory + offset) == NEW);
	}
}

/* One range goes just before the peer leaves, and the other while it is away. */
static void remap_both(void)
{
	char *memory = map_used(ARENA, 2 * SIZE);

	tune("deadline_ms", 1);
	unmap(memory, SIZE);
	peer_leave();
	unmap(memory + SIZE, SIZE);
	NEED(falls_to_zero("pending_states"));
	memset(map_fresh(memory, 2 * SIZE), STORED, 2 * SIZE);
	peer_return();
	check_peer_shares(memory);
	check_peer_shares(memory + SIZE);
}

TESTS_AFTER_ABSENCE(remapped_range_is_new, remap_both, NOTHING, NULL, "munmap_deferred")

static void release_meanwhile(void)
{
	char *memory = map_used(ARENA, SIZE);

	purge(memory, SIZE);
	peer_leave();
	NEED(!resident(memory));
	/* The freed pages find another use, or the purged ones would get them again. */
	memset(map_fresh(ARENA + HUGE, 4 * SIZE), STORED, 4 * SIZE);
	peer_return();
	check_peer_shares(memory);
}

TESTS_AFTER_ABSENCE(released_page_is_gone, release_meanwhile, NOTHING, "RELEASE_FLUSH",
		    "dontneed_zeroed dontneed_released")
