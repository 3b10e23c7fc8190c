// SPDX-License-Identifier: GPL-2.0
/* A frame that latr has kept comes back as a new page would. */
#include <sys/uio.h>

#include "harness/steps.h"

#define SIZE (64 * PAGE)

static void write_each_page(char *memory, size_t length, char value)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		memory[offset] = value;
}

/* In one call, as each can cost the peer a time slice where virtual CPUs share a core. */
static long count_stores(void *memory)
{
	long stores = 0;

	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		stores += ((char *)memory)[offset] == STORED;
	return stores;
}

static void check_new_pages_are_clear(char *memory)
{
	write_each_page(memory, SIZE, STORED);
	CHECK(peer_call(count_stores, memory) == SIZE / PAGE);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(all_are(memory + offset + 1, PAGE - 1, 0));
	memset(memory, OLD, SIZE);
}

TEST(kept_frame_comes_back_as_zeroes, NOTHING, .guards = "KEPT_CLEAR", .shows = REFILLED, .rounds = 3)
{
	check_new_pages_are_clear(map_refilled(SIZE));
}

TEST(frame_of_a_deferred_unmap_comes_back_as_zeroes, NOTHING, .guards = "KEPT_CLEAR",
	.shows = REFILLED " munmap_deferred", .rounds = 100)
{
	char *memory = map_fresh(NULL, SIZE);

	keep_pages_small(memory, SIZE);
	check_new_pages_are_clear(memory);
	unmap(memory, SIZE);
}

TEST(frame_of_a_trimmed_heap_comes_back_as_zeroes, NOTHING, .guards = "KEPT_CLEAR", .shows = REFILLED,
	.rounds = 5)
{
	char *end = sbrk(0), *memory = end + (-(unsigned long)end % PAGE);

	NEED(!brk(memory + SIZE));
	keep_pages_small(memory, SIZE);
	check_new_pages_are_clear(memory);
	NEED(!brk(end));
}

TEST(stale_store_never_reaches_a_kept_frame, NOTHING, .guards = "TICK,FRAMES",
	.shows = REFILLED " munmap_deferred", .rounds = 10)
{
	char *next = map_refilled(SIZE), *old = map_used(NULL, SIZE);

	unmap(old, SIZE);
	write_each_page(next, SIZE, NEW);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		peer_write(old + offset, STORED);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(next[offset] == NEW);
}

TEST(frame_that_a_pipe_has_is_never_kept, NOTHING, .guards = "KEPT_ALONE", .shows = REFILLED, .rounds = 3)
{
	char *memory = map_refilled(SIZE), byte;
	int ends[2];

	memset(memory, OLD, SIZE);
	NEED(!pipe(ends) && vmsplice(ends[1], &(struct iovec){ memory + PAGE, PAGE }, 1, 0) == PAGE);
	memset(map_small(memory, 2 * SIZE), NEW, 2 * SIZE);
	CHECK(read(ends[0], &byte, 1) == 1 && byte == OLD);
}

TEST(frame_that_a_child_has_is_never_kept, NOTHING, .shows = REFILLED, .rounds = 3)
{
	char *memory = map_refilled(SIZE), byte = 0;
	pid_t child;
	int go[2];

	memset(memory, OLD, SIZE);
	NEED(!pipe(go));
	child = fork();
	if (!child)
		_exit(read(go[0], &byte, 1) != 1 || !all_are(memory, SIZE, OLD));
	memset(map_small(memory, SIZE), NEW, SIZE);
	NEED(write(go[1], &byte, 1) == 1);
	CHECK(child_passed(child));
}

TEST(userfaultfd_gets_its_fault_although_frames_are_kept, NOTHING, .guards = "KEPT_PLAIN",
	.shows = REFILLED, .rounds = 3)
{
	char *memory = map_refilled(SIZE);
	int ends[2];

	*memory = NEW;
	trap_missing(memory + PAGE, PAGE);
	NEED(!pipe(ends) && write(ends[1], memory, 1) == 1);
	CHECK(read(ends[0], memory + PAGE, 1) < 0 && errno == EFAULT);
}

TEST(refilled_fault_maps_one_page_alone, NOTHING, .shows = REFILLED, .rounds = 3)
{
	char *memory = map_refilled(SIZE);

	for (size_t offset = 0; offset < SIZE; offset += 2 * PAGE)
		memory[offset] = NEW;
	for (size_t offset = 0; offset < SIZE; offset += 2 * PAGE)
		CHECK(resident(memory + offset) && !resident(memory + offset + PAGE));
}
