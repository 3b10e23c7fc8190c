// SPDX-License-Identifier: GPL-2.0
/* A page that latr gives for a read behaves as the kernel's shared zero page would. */
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/uio.h>

#include "harness/steps.h"

#define SIZE		(64 * PAGE)

TEST(page_that_was_only_read_stays_present_and_leaves_rss, NOTHING, .guards = "BACK_TO_ZERO_PAGE",
	.shows = RETURNED, .rounds = 1)
{
	long before = anonymous_bytes();
	char *memory = map_read(SIZE);

	CHECK(falls_to_zero("retained_bytes") && anonymous_bytes() < before + (long)SIZE / 4);
	trap_missing(memory, SIZE);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(peer_read(memory + offset) == 0);
}

TEST(page_that_was_read_and_written_with_zeroes_stays_its_own, NOTHING, .guards = "WRITTEN",
	.shows = GIVEN, .rounds = 2)
{
	char *memory = map_read(PAGE);

	peer_write(memory, 0);
	CHECK(node_of(memory) >= 0);
}

TEST(page_that_was_read_written_and_purged_is_missing, NOTHING, .shows = GIVEN " dontneed_zeroed",
	.rounds = 5)
{
	char *memory = map_habitual(PAGE);

	NEED(try_read(memory) == 0);
	*memory = STORED;
	purge(memory, PAGE);
	CHECK(!resident(memory));
}

TEST(page_that_has_gone_back_reads_zeroes_and_takes_stores, NOTHING, .guards = "RELEASE_FLUSH",
	.shows = RETURNED, .rounds = 5)
{
	char *other = map_fresh(ARENA + 16 * MIB, 2 * SIZE), *memory = map_habitual(SIZE);

	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(try_read(memory + offset) == 0 && peer_read(memory + offset) == 0);
	/* This releases the pages, and the other mapping then gets their frames. */
	CHECK(resident(memory));
	memset(other, NEW, 2 * SIZE);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(peer_read(memory + offset) == 0);
	for (size_t offset = 0; offset < SIZE; offset += PAGE) {
		peer_write(memory + offset, STORED);
		CHECK(try_read(memory + offset) == STORED);
	}
}

TEST(reading_a_large_mapping_stays_within_the_budget, NOTHING, .guards = "ACCOUNT",
	.shows = RETURNED, .rounds = 1)
{
	char *memory = map_habitual(4 * MIB);
	long before = anonymous_bytes();

	tune("budget_kb", 256);
	for (size_t offset = 0; offset < 4 * MIB; offset += PAGE) {
		CHECK(try_read(memory + offset) == 0);
		if (!(offset % (256 * PAGE)))
			CHECK(anonymous_bytes() <= before + 256 * 1024);
	}
}

TEST(read_into_a_page_that_was_read_and_freed_survives_reclaim, NOTHING, .shows = GIVEN,
	.rounds = 3)
{
	char *memory;

	map_habitual(PAGE);
	memory = map_too_large_to_purge();
	map_fresh(memory, PAGE);
	keep_pages_small(memory, PAGE);
	NEED(try_read(memory) == 0);
	free_lazily_in_kernel(memory);
	check_read_survives_reclaim(memory);
}

TEST(pipe_that_took_a_page_that_was_only_read_sees_no_later_store, NOTHING, .guards = "TAKE",
	.shows = GIVEN, .rounds = 3)
{
	char *memory = map_read(PAGE), byte;
	int ends[2];

	NEED(!pipe(ends) && vmsplice(ends[1], &(struct iovec){ memory, PAGE }, 1, 0) == PAGE);
	peer_write(memory, STORED);
	CHECK(read(ends[0], &byte, 1) == 1 && byte == 0);
}

TEST(page_that_was_read_and_pinned_stays_its_own, NOTHING, .shows = GIVEN, .rounds = 3)
{
	char *memory = map_read(PAGE);

	NEED(!syscall(SYS_io_uring_register, pin_buffer(memory), IORING_UNREGISTER_BUFFERS, NULL, 0));
	CHECK(node_of(memory) >= 0);
}

/* The kernel takes the word's page for writing, to learn whose it is. */
TEST(page_that_was_read_and_used_as_a_shared_futex_stays_its_own, NOTHING, .guards = "TAKEN_TO_WRITE",
	.shows = GIVEN, .rounds = 3)
{
	char *memory = map_read(PAGE);

	NEED(!syscall(SYS_futex, memory, FUTEX_WAKE, 1));
	CHECK(node_of(memory) >= 0);
}

/* Zero pages that the peer has read, of which a run of writes has reached the first quarter. */
static char *write_into_zero_pages(void)
{
	char *memory = map_fresh(ARENA, SIZE);
	long before;

	keep_pages_small(memory, SIZE);
	NEED(!madvise(memory, SIZE, MADV_POPULATE_READ));
	check_reads_zeroes(memory, SIZE);
	before = counter(GIVEN);
	for (size_t offset = 0; offset < SIZE / 4; offset += PAGE)
		memory[offset] = STORED;
	NEED(counter(GIVEN) - before > (long)(SIZE / PAGE / 2));
	return memory;
}

TEST(store_to_a_page_ahead_of_a_run_reaches_every_thread, NOTHING, .guards = "AHEAD_FLUSH",
	.shows = GIVEN " forced_batch", .rounds = 5)
{
	char *memory = write_into_zero_pages();

	for (size_t offset = SIZE / 4; offset < SIZE / 2; offset += PAGE) {
		memory[offset] = NEW;
		CHECK(peer_read(memory + offset) == NEW);
	}
}

TEST(page_ahead_of_a_run_that_stops_is_the_zero_page_again, NOTHING, .guards = "BACK_TO_ZERO_PAGE",
	.shows = RETURNED, .rounds = 2)
{
	char *page = write_into_zero_pages() + SIZE / 3 / PAGE * PAGE;

	CHECK(resident(page) && node_of(page) < 0);
}
