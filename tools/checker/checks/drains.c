// SPDX-License-Identifier: GPL-2.0
/* Nothing fails because a page is held. */
#include "harness/steps.h"

TEST(memfd_seals_with_its_pages_held, NOTHING, .guards = "SEAL", .shows = "munmap_deferred")
{
	int file = memory_file(PAGE);

	hold_file_pages(file, PAGE);
	CHECK(!fcntl(file, F_ADD_SEALS, F_SEAL_WRITE));
	close(file);
}

static void drop_file(int file)
{
	NEED(!posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
}

TEST(fadvise_drops_held_pages, DISK, .guards = "INVALIDATE", .shows = "munmap_deferred",
	.rounds = 10)
{
	check_drops_held_page(drop_file);
}

TEST(fork_with_states_pending_gives_both_a_new_page, NOTHING, .shows = "munmap_deferred",
	.rounds = 10)
{
	char *memory;
	pid_t child;

	hold_for_long();
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	child = fork();
	if (!child)
		_exit(try_read(memory) != FAULT || *map_fresh(memory, PAGE));
	CHECK(peer_read(map_fresh(memory, PAGE)) == 0);
	CHECK(child_passed(child));
}

/* The seal empties the ring, and leaves its timer running for the long deadline. */
TEST(shorter_deadline_holds_after_a_drain, NOTHING, .shows = "munmap_deferred retired", .rounds = 5)
{
	int file = memory_file(PAGE);

	hold_file_pages(file, PAGE);
	NEED(!fcntl(file, F_ADD_SEALS, F_SEAL_WRITE));
	tune("deadline_ms", 5);
	unmap(map_used(NULL, PAGE), PAGE);
	CHECK(falls_to_zero("pending_states"));
	close(file);
}
