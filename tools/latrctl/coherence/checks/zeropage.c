// SPDX-License-Identifier: GPL-2.0
/* A page that latr gives for a read behaves as the kernel's shared zero page would. */
#include <linux/io_uring.h>
#include <sys/uio.h>

#include "coherence/harness.h"

#define GIVEN		"zeropage_given"
#define RETURNED	"zeropage_given zeropage_returned"
#define SIZE		(64 * PAGE)

/* The first page has the page table made, and shows latr a write that follows a read. */
static char *map_habitual(size_t length)
{
	char *memory = map_fresh(ARENA, length + PAGE);

	NEED(!madvise(memory, length + PAGE, MADV_NOHUGEPAGE) || errno == EINVAL);
	NEED(try_read(memory) == 0);
	*memory = STORED;
	return memory + PAGE;
}

static char *map_read(size_t length)
{
	char *memory = map_habitual(length);

	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_read(memory + offset) == 0);
	return memory;
}

TEST(write_after_a_read_reaches_every_thread_with_no_shootdown, KNOWN_MACHINE, .shows = GIVEN,
	.rounds = 5)
{
	long given = counter(GIVEN), returned = counter("zeropage_returned"), sent;
	char *memory = map_read(SIZE);

	sent = counter("kernel_fault");
	for (size_t offset = 0; offset < SIZE; offset += PAGE) {
		memory[offset] = NEW;
		CHECK(peer_read(memory + offset) == NEW);
	}
	if (counter(GIVEN) - given == SIZE / PAGE && counter("zeropage_returned") == returned)
		CHECK(counter("kernel_fault") - sent < 8);
}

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
	.shows = RETURNED)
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

static void read_more_than_fits(void)
{
	char *memory;

	memset(map_fresh(NULL, 3 * MIB), OLD, 3 * MIB);
	memory = map_habitual(8 * MIB);
	for (size_t offset = 0; offset < 8 * MIB; offset += PAGE)
		CHECK(try_read(memory + offset) == 0);
	memset(map_fresh(NULL, MIB / 2), OLD, MIB / 2);
}

TEST(pages_given_for_reads_never_overflow_a_4_mib_cgroup, SPARE_MACHINE, .shows = RETURNED,
	.rounds = 1)
{
	in_4_mib_cgroup(read_more_than_fits);
}

TEST(read_into_a_page_that_was_read_and_freed_survives_reclaim, NOTHING, .shows = GIVEN,
	.rounds = 3)
{
	char *memory;

	map_habitual(PAGE);
	memory = map_too_large_to_purge();
	map_fresh(memory, PAGE);
	NEED(!madvise(memory, PAGE, MADV_NOHUGEPAGE) || errno == EINVAL);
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

TEST(page_read_before_mbind_is_written_on_the_new_node, KNOWN_MACHINE,
	.guards = "LOOK,MEMORY_POLICY", .shows = GIVEN, .rounds = 1)
{
	char *memory = map_habitual(PAGE);

	NEED(try_read(memory) == 0);
	bind_to_node_1(memory);
	*memory = STORED;
	CHECK(node_of(memory) == 1);
}
