// SPDX-License-Identifier: GPL-2.0
/* The recycle feature. It stays on afterwards, which changes nothing without MAP_FPR. */
#include <linux/membarrier.h>

#include "harness/steps.h"

static long any_new(void *start)
{
	return pages_holding(start, NEW);
}

TEST(only_a_mapping_that_opts_in_is_recycled, FILES, .guards = "RECYCLE_OPT_IN",
	.shows = RECYCLED " munmap_deferred", .rounds = VIEW_ROUNDS)
{
	int file = new_file(VIEW_SIZE, OLD);
	long recycled;

	recycle(NULL, file);
	recycled = counter(RECYCLED);
	unmap(map_file(file, VIEW_SIZE, PROT_READ), VIEW_SIZE);
	/* Neighbours that would merge but for the flag. */
	map_view(ARENA, PAGE, file);
	NEED(mmap(ARENA + PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, PAGE) != MAP_FAILED);
	unmap(ARENA, 2 * PAGE);
	CHECK(counter(RECYCLED) == recycled);
}

TEST(tmpfs_and_private_copies_are_not_recycled, FILES, .guards = "RECYCLE_KIND",
	.shows = "recycle_declined munmap_deferred", .rounds = VIEW_ROUNDS)
{
	long recycled = counter(RECYCLED);
	char *copy = map_opted_in(NULL, PAGE, READ_WRITE, MAP_PRIVATE, new_file(PAGE, OLD));

	CHECK(peer_write(copy, STORED) == STORED);
	NEED(!mprotect(copy, PAGE, PROT_READ));
	unmap(copy, PAGE);
	recycle(NULL, memory_file(VIEW_SIZE));
	CHECK(counter(RECYCLED) == recycled);
}

TEST(shared_view_of_a_writable_file_is_never_recycled, FILES, .guards = "SHARED_WRITE",
	.shows = RECYCLED " fallback_shared_write", .rounds = VIEW_ROUNDS)
{
	int file = disk_file(VIEW_SIZE);
	char *view = map_opted_in(NULL, PAGE, PROT_READ, MAP_SHARED, file);

	recycle(NULL, file);
	CHECK(peer_read(view) == OLD);
	unmap(view, PAGE);
	CHECK(peer_read(view) == FAULT);
}

/* The child waits on this CPU, and so takes the pages that it has just freed. */
TEST(recycled_page_never_reaches_another_process, FILES, .guards = "REMOVAL,FRAMES",
	.shows = RECYCLED, .rounds = VIEW_ROUNDS)
{
	int file = new_file(VIEW_SIZE, OLD), go[2], done[2];
	char *old, byte = 0;
	pid_t child;

	NEED(!pipe(go) && !pipe(done));
	child = fork();
	if (!child) {
		char *memory = map_fresh(NULL, 4 * VIEW_SIZE);

		NEED(read(go[0], &byte, 1) == 1);
		memset(memory, NEW, 4 * VIEW_SIZE);
		/* Pages of a file come from another zone. */
		new_file(4 * VIEW_SIZE, NEW);
		_exit(write(done[1], &byte, 1) != 1 || read(go[0], &byte, 1) != 1);
	}
	old = recycle(NULL, file);
	NEED(!ftruncate(file, 0));
	NEED(write(go[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
	CHECK(!peer_call(any_new, old));
	NEED(write(go[1], &byte, 1) == 1 && child_passed(child));
	close(file);
}

TEST(truncation_frees_recycled_pages, FILES, .guards = "REMOVAL", .shows = RECYCLED " forced_drain",
	.rounds = VIEW_ROUNDS)
{
	int file = new_file(VIEW_SIZE, OLD);
	char *old = recycle(NULL, file);

	CHECK(!ftruncate(file, 0));
	CHECK(!counter("held_bytes") && peer_read(old) == FAULT);
	CHECK(peer_read(map_view(NULL, PAGE, file)) == FAULT);
}

TEST(emptied_bin_leaves_no_translation, FILES, .guards = "PROOF", .shows = RECYCLED " forced_drain",
	.rounds = VIEW_ROUNDS)
{
	char *old = recycle(NULL, new_file(VIEW_SIZE, OLD));

	/* A change of settings empties every bin. */
	tune("budget_kb", 4096);
	CHECK(!counter("held_bytes") && peer_read(old) == FAULT);
}

static void empty_bin_meanwhile(void)
{
	int other = new_file(PAGE, NEW);

	recycle(ARENA, new_file(VIEW_SIZE, OLD));
	peer_leave();
	tune("budget_kb", 4096);
	NEED(!counter("held_bytes"));
	map_view(ARENA, PAGE, other);
	peer_return();
	CHECK(peer_read(ARENA) == NEW && peer_read(ARENA + PAGE) == FAULT);
}

TESTS_AFTER_ABSENCE(emptied_bin_is_gone, empty_bin_meanwhile, FILES, "GENERATION", RECYCLED)

TEST(each_recycled_mapping_reads_its_own_file, FILES, .guards = "STEER,MMAP", .shows = RECYCLED,
	.rounds = 1)
{
	int files[] = { new_file(VIEW_SIZE, 0), new_file(VIEW_SIZE, 1), new_file(VIEW_SIZE, 2) };

	/* Far enough to leave the first page table behind. */
	for (int i = 0; i < 30; i++) {
		char *view = map_view(NULL, 4 * VIEW_SIZE, files[i % 3]);

		CHECK(peer_read(view) == i % 3);
		unmap(view, 4 * VIEW_SIZE);
	}
}

TEST(map_fixed_onto_recycled_range_reads_its_own_file, FILES, .guards = "MMAP",
	.shows = RECYCLED " forced_backstop", .rounds = VIEW_ROUNDS)
{
	int other = new_file(PAGE, NEW);

	recycle(ARENA, new_file(VIEW_SIZE, OLD));
	CHECK(peer_read(map_view(ARENA, PAGE, other)) == NEW);
}

static long unmap_arena(void *unused)
{
	(void)unused;
	return munmap(ARENA, VIEW_SIZE);
}

/* The state of a small munmap() lifts the quarantine, and its own CPU is no target. */
TEST(ordinary_munmap_proves_what_another_thread_recycled, FILES, .guards = "RECYCLE_PROOF",
	.shows = RECYCLED " munmap_deferred", .rounds = VIEW_ROUNDS)
{
	int file = new_file(VIEW_SIZE, OLD), other = new_file(PAGE, NEW);
	char *small = map_used(NULL, 2 * PAGE);

	tune("deadline_ms", 1);
	map_view(ARENA + VIEW_SIZE, PAGE, file);
	map_view(ARENA, VIEW_SIZE, file);
	CHECK(all_old(ARENA));
	CHECK(!peer_call(unmap_arena, NULL));
	unmap(small, PAGE);
	/* Sleeping would flush this CPU. */
	while (counter("pending_states") > 1)
		;
	CHECK(try_read(map_view(ARENA, PAGE, other)) == NEW);
}

/* A sweep can invalidate just the pages of the states that it is for. */
TEST(sweep_for_an_ordinary_munmap_covers_what_was_recycled, FILES, .guards = "RECYCLE_PROOF",
	.shows = RECYCLED " munmap_deferred", .rounds = VIEW_ROUNDS)
{
	int file = new_file(VIEW_SIZE, OLD), other = new_file(PAGE, NEW);
	char *small = map_used(NULL, 2 * PAGE);

	tune("deadline_ms", 1);
	map_view(ARENA + VIEW_SIZE, PAGE, file);
	recycle(ARENA, file);
	unmap(small, PAGE);
	while (counter("pending_states") > 1)
		;
	CHECK(peer_read(map_view(ARENA, PAGE, other)) == NEW);
}

TEST(thread_never_outruns_its_own_recycling, FILES, .guards = "SWITCH", .shows = RECYCLED,
	.rounds = VIEW_ROUNDS)
{
	char *old;

	need_real_time();
	old = recycle(NULL, new_file(VIEW_SIZE, OLD));
	run_on(PEER_CPU);
	CHECK(try_read(old) == FAULT);
	run_on(BODY_CPU);
}

/* The peer of the parent has the same CPU, so that of the child gets it only at times. */
static bool child_recycles(char *inherited)
{
	long recycled = counter(RECYCLED);

	start_peer();
	for (size_t offset = 0; offset < 64 * PAGE; offset += PAGE) {
		CHECK(peer_read(inherited + offset) == OLD);
		unmap(inherited + offset, PAGE);
		if (counter(RECYCLED) > recycled)
			return true;
	}
	return false;
}

TEST(forked_child_has_a_context_of_its_own, FILES, .shows = RECYCLED, .rounds = 1)
{
	int file = new_file(64 * PAGE, OLD), other = new_file(PAGE, NEW);
	char *inherited = map_view(NULL, 64 * PAGE, file), *old = recycle(NULL, file);
	pid_t child = fork();

	if (!child)
		_exit(try_read(old) != FAULT || *map_view(old, PAGE, other) != NEW ||
		      !child_recycles(inherited));
	CHECK(child_passed(child));
	CHECK(peer_read(inherited) == OLD && peer_read(map_view(old, PAGE, other)) == NEW);
}

TEST(recycled_memory_stays_under_the_budget, FILES, .guards = "ACCOUNT",
	.shows = RECYCLED " forced_recycle munmap_deferred", .rounds = 1)
{
	tune("budget_kb", 256);
	for (int i = 0; i < 7; i++) {
		recycle(NULL, new_file(VIEW_SIZE, OLD));
		CHECK(counter("held_bytes") <= 192 * 1024);
	}
	/* The bin gives way to an ordinary munmap(). */
	for (int i = 0; i < 3; i++) {
		char *memory;
		long no_room;

		recycle(NULL, new_file(VIEW_SIZE, OLD));
		memory = map_used(NULL, 3 * VIEW_SIZE);
		/* Only from here, as prefault may have found no room for those faults. */
		no_room = counter("fallback_no_room");
		unmap(memory, 3 * VIEW_SIZE);
		CHECK(counter("fallback_no_room") == no_room);
	}
}

TEST(recycling_keeps_to_a_small_part_of_the_addresses, FILES, .guards = "RECYCLE_SPAN",
	.shows = RECYCLED " forced_recycle", .rounds = 1)
{
	size_t length = (size_t)(16ULL << 30);
	int file = new_file(PAGE, OLD);
	char *lowest = MAP_FAILED, *highest = NULL;

	need_steering();
	for (int i = 0; i < 400; i++) {
		char *view = map_opted_in(NULL, length, PROT_READ, MAP_PRIVATE, file);

		CHECK(peer_read(view) == OLD);
		unmap(view, length);
		lowest = view < lowest ? view : lowest;
		highest = view > highest ? view : highest;
	}
	CHECK((size_t)(highest - lowest) < 160 * length);
}

TEST(reclaim_takes_recycled_pages, OWN_CGROUP | DISK, .guards = "RECLAIM", .shows = RECYCLED,
	.rounds = VIEW_ROUNDS)
{
	enter_cgroup("max", "0");
	recycle(NULL, disk_file(VIEW_SIZE));
	/* This asks for more than there is, and so fails. */
	dprintf(open(cgroup_file("memory.reclaim"), O_WRONLY), "16M");
	CHECK(!counter("held_bytes"));
}

TEST(no_thread_reads_a_recycled_page_after_membarrier, FILES, .guards = "MEMBARRIER",
	.shows = RECYCLED " forced_membarrier", .rounds = VIEW_ROUNDS)
{
	char *old;

	need_call(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0), "membarrier()");
	old = recycle(NULL, new_file(VIEW_SIZE, OLD));
	NEED(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	CHECK(peer_read(old) == FAULT);
}
