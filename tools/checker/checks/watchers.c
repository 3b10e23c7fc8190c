// SPDX-License-Identifier: GPL-2.0
/*
 * Whatever follows the state of a page finds a purged one as it would on the stock kernel:
 * reclaim after MADV_FREE, userfaultfd, soft-dirty tracking and new mappings.
 */
#include <linux/mman.h>

#include "harness/steps.h"

#define SOFT_DIRTY	(1ULL << 55)

TEST(read_into_a_freed_and_purged_page_survives_reclaim, NOTHING, .guards = "TAKE,DIRTY",
	.shows = ZEROED, .rounds = 3)
{
	char *memory = map_too_large_to_purge();

	purge_another();
	free_lazily_in_kernel(memory);
	purge(memory, PAGE);
	check_read_survives_reclaim(memory);
}

TEST(read_into_a_purged_and_freed_page_survives_reclaim, NOTHING, .guards = "TAKE,LAZY_FREE",
	.shows = ZEROED, .rounds = 3)
{
	char *memory = map_too_large_to_purge();

	purge(memory, PAGE);
	free_lazily_in_kernel(memory);
	check_read_survives_reclaim(memory);
}

/* The store cancels MADV_FREE, although it changes nothing. */
TEST(read_into_a_freed_page_that_got_zeroes_survives_reclaim, NOTHING,
	.shows = ZEROED " dontneed_released", .rounds = 3)
{
	char *memory = map_used(NULL, PAGE);

	NEED(!madvise(memory, PAGE, MADV_FREE));
	peer_write(memory, 0);
	resident(memory);
	check_read_survives_reclaim(memory);
}

TEST(userfaultfd_finds_a_page_that_was_written_with_zeroes, NOTHING, .guards = "USERFAULT",
	.shows = WATCHED, .rounds = 1)
{
	purge_another();
	check_written_zeroes_stay(open_userfaultfd());
}

TEST(userfaultfd_write_protects_a_page_read_long_after_its_purge, NOTHING, .guards = "USERFAULT",
	.shows = WATCHED, .rounds = 1)
{
	char *memory;
	int handler;

	purge_another();
	handler = open_userfaultfd();
	memory = map_purged();
	NEED(peer_read(memory) == 0 && falls_to_zero("retained_bytes"));
	trap_with(handler, memory, PAGE, true);
	CHECK(peer_write(memory, STORED) == FAULT);
}

TEST(userfaultfd_opened_after_a_purge_gets_its_fault, NOTHING,
	.guards = "FOREIGN_USERFAULT,USERFAULT", .shows = ZEROED " dontneed_released", .rounds = 1)
{
	char *memory = map_purged();

	trap_missing(memory, PAGE);
	CHECK(peer_read(memory) == FAULT);
}

TEST(child_of_a_watched_process_is_watched, NOTHING, .guards = "USERFAULT", .shows = WATCHED,
	.rounds = 1)
{
	pid_t child;

	purge_another();
	close(open_userfaultfd());
	child = fork();
	if (!child) {
		long zeroed = counter(ZEROED);

		start_peer();
		map_purged();
		_exit(counter(ZEROED) != zeroed);
	}
	CHECK(child_passed(child));
}

TEST(reused_page_that_changes_to_zeroes_is_soft_dirty, NOTHING, .guards = "CLEAR_REFS",
	.shows = ZEROED, .rounds = 1)
{
	char *memory;

	need_soft_dirty();
	memory = map_purged();
	peer_write(memory, STORED);
	put("/proc/self/clear_refs", "4");
	peer_write(memory, 0);
	CHECK(pagemap_entry(memory) & SOFT_DIRTY);
}

TEST(purged_page_written_with_zeroes_is_soft_dirty, NOTHING, .guards = "SURVEY,CLEAR_REFS",
	.shows = WATCHED, .rounds = 1)
{
	char *memory = map_used(NULL, PAGE);

	need_soft_dirty();
	purge_another();
	put("/proc/self/clear_refs", "4");
	peer_write(memory, STORED);
	purge(memory, PAGE);
	peer_write(memory, 0);
	CHECK(pagemap_entry(memory) & SOFT_DIRTY);
}

TEST(move_pages_finds_purged_pages_missing, NOTHING, .guards = "LOOK", .shows = ZEROED, .rounds = 5)
{
	CHECK(node_of(map_purged()) < 0);
}

/* The neighbour that stays lends the new mapping the reverse map of the old one. */
static char *replace_purged_mapping(int flags)
{
	map_used(ARENA, 2 * PAGE);
	purge(ARENA, PAGE);
	unmap(ARENA, PAGE);
	return map_at(ARENA, PAGE, READ_WRITE, PRIVATE | flags, -1);
}

TEST(new_populated_mapping_keeps_its_pages, NOTHING, .guards = "UNLINK,POPULATE", .shows = ZEROED,
	.rounds = 5)
{
	CHECK(resident(replace_purged_mapping(MAP_POPULATE)));
}

TEST(new_mapping_keeps_a_page_written_with_zeroes, NOTHING, .guards = "UNLINK", .shows = ZEROED,
	.rounds = 5)
{
	char *memory = replace_purged_mapping(0);

	peer_write(memory, 0);
	CHECK(resident(memory));
}

TEST(purged_page_stays_missing_when_locked_on_fault, NOTHING, .guards = "MLOCK", .shows = ZEROED,
	.rounds = 5)
{
	char *memory = map_purged();

	NEED(!syscall(SYS_mlock2, memory, PAGE, MLOCK_ONFAULT));
	CHECK(!resident(memory));
}

TEST(reclaim_swaps_no_purged_page_out, OWN_CGROUP | SWAP, .guards = "RECLAIM,NO_SWAP", .shows = ZEROED,
	.rounds = 3)
{
	char *memory;

	enter_cgroup("max", "max");
	memory = map_used(NULL, 64 * PAGE);
	purge(memory, 64 * PAGE);
	/* How much the kernel finds to reclaim makes no difference here. */
	dprintf(open(cgroup_file("memory.reclaim"), O_WRONLY), "1M");
	for (int page = 0; page < 64; page++)
		CHECK(!(pagemap_entry(memory + page * PAGE) >> 62));
}
