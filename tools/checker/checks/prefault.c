// SPDX-License-Identifier: GPL-2.0
/* A page that latr has mapped ahead of its fault behaves as a missing one would. */
#include <sys/uio.h>

#include "harness/steps.h"

/* Far from the page that was written, where no CPU prefetches. */
#define FAR (28 * PAGE)

TEST(page_mapped_ahead_is_zeroes, NOTHING, .guards = "KEPT_CLEAR", .shows = PREFAULTED, .rounds = 3)
{
	check_reads_zeroes(map_prefaulted() + PAGE, AHEAD_SIZE - PAGE);
}

TEST(page_mapped_ahead_and_only_read_stays_present, NOTHING, .guards = "BACK_TO_ZERO_PAGE",
	.shows = PREFAULTED " prefault_released", .rounds = 2)
{
	char *page = map_prefaulted() + FAR;

	CHECK(peer_read(page) == 0 && resident(page));
}

TEST(page_mapped_ahead_and_written_with_zeroes_stays_its_own, NOTHING, .guards = "WRITTEN",
	.shows = PREFAULTED, .rounds = 2)
{
	char *page = map_prefaulted() + FAR;

	peer_write(page, 0);
	CHECK(node_of(page) >= 0);
}

TEST(page_mapped_ahead_reads_zeroes_and_takes_stores_after_its_release, NOTHING,
	.guards = "RELEASE_FLUSH", .shows = PREFAULTED " prefault_released", .rounds = 5)
{
	char *memory = map_prefaulted();

	check_reads_zeroes(memory + PAGE, FAR);
	/* This releases the pages, and the other mapping then gets their frames. */
	CHECK(resident(memory));
	memset(map_small(ARENA, MIB), NEW, MIB);
	check_reads_zeroes(memory + PAGE, FAR);
	for (size_t offset = PAGE; offset < FAR; offset += PAGE) {
		memory[offset] = STORED;
		CHECK(peer_read(memory + offset) == STORED);
	}
}

TEST(pipe_that_took_a_page_mapped_ahead_sees_no_later_store, NOTHING, .guards = "TAKE", .shows = PREFAULTED,
	.rounds = 3)
{
	char *page = map_prefaulted() + FAR, byte;
	int ends[2];

	NEED(!pipe(ends) && vmsplice(ends[1], &(struct iovec){ page, PAGE }, 1, 0) == PAGE);
	peer_write(page, STORED);
	CHECK(read(ends[0], &byte, 1) == 1 && byte == 0);
}

TEST(fault_maps_nothing_over_the_pages_that_follow, NOTHING, .shows = PREFAULTED, .rounds = 3)
{
	char *memory = map_prefaulted();

	memset(memory, OLD, AHEAD_SIZE);
	map_small(memory, 8 * PAGE);
	memset(memory, NEW, 8 * PAGE);
	CHECK(all_are(memory + 8 * PAGE, AHEAD_SIZE - 8 * PAGE, OLD));
}
