// SPDX-License-Identifier: GPL-2.0
/* Rule 1: no page is reused while a CPU may still translate to it. */
#include "harness/steps.h"

#define SIZE (32 * PAGE)

static void fill_pages(char *start, size_t length, char value)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		start[offset] = value;
}

static void peer_must_not_see(char *start, size_t length, char value)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_read(start + offset) != value);
}

TEST(stale_store_never_reaches_a_reused_page, NOTHING, .guards = "FRAMES",
	.shows = "munmap_deferred")
{
	char *next = map_fresh(NULL, SIZE), *old = map_used(NULL, SIZE);

	unmap(old, SIZE);
	fill_pages(next, SIZE, NEW);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		peer_write(old + offset, STORED);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(next[offset] == NEW);
	unmap(next, SIZE);
}

/* At 1,000 Hz, a tick would end the window of these three checks before the peer acts. */
TEST(stale_store_never_reaches_a_reused_huge_page, NOTHING, .guards = "TICK,SWITCH,FRAMES",
	.shows = "munmap_deferred")
{
	char *next = map_fresh(ARENA + 2 * HUGE, HUGE), *old = map_huge(ARENA);

	NEED(!madvise(next, HUGE, MADV_HUGEPAGE));
	peer_touch(old, PAGE);
	unmap(old, HUGE);
	*next = NEW;
	peer_write(old, STORED);
	CHECK(*next == NEW);
	unmap(next, HUGE);
}

TEST(stale_read_never_sees_a_reused_file_page, NOTHING, .guards = "TICK,FRAMES",
	.shows = "munmap_deferred")
{
	int file = memory_file(SIZE);
	char *next = map_fresh(NULL, SIZE), *old = map_file(file, SIZE, PROT_READ);

	unmap(old, SIZE);
	NEED(!ftruncate(file, 0));
	fill_pages(next, SIZE, NEW);
	peer_must_not_see(old, SIZE, NEW);
	unmap(next, SIZE);
	close(file);
}

/* Once the parent lets go of a page, the child could write to it without a copy. */
TEST(stale_read_never_sees_what_a_forked_child_writes, NOTHING, .guards = "TICK,FRAMES,LIVES_ON",
	.shows = "munmap_deferred fallback_page")
{
	char *old = map_used(NULL, PAGE), byte = 0;
	int go[2];
	pid_t child;

	unmap(map_used(NULL, PAGE), PAGE);
	NEED(!pipe(go));
	child = fork();
	if (!child) {
		NEED(read(go[0], &byte, 1) == 1);
		*old = NEW;
		_exit(write(go[1], &byte, 1) != 1);
	}
	CHECK(peer_read(old) == OLD);
	unmap(old, PAGE);
	NEED(write(go[1], &byte, 1) == 1);
	CHECK(child_passed(child));
	peer_must_not_see(old, PAGE, NEW);
	close(go[0]);
	close(go[1]);
}
