// SPDX-License-Identifier: GPL-2.0
/* Frames are kept only where a new page would have come from, only as far as needed, and not for long. */
#include <linux/mempolicy.h>

#include "lab.h"

#define SIZE		(64 * PAGE)
#define ELSEWHERE	(ARENA + 64 * MIB)
#define SIZE_64K	"/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled"

TEST(kept_frames_go_while_their_process_lives_on, KNOWN_MACHINE, .guards = "KEPT_AGE", .shows = REFILLED,
	.rounds = 1)
{
	map_refilled(SIZE);
	NEED(counter("kept_bytes"));
	CHECK(falls_to_zero("kept_bytes"));
}

TEST(kept_frames_go_when_their_process_ends, KNOWN_MACHINE, .shows = REFILLED, .rounds = 3)
{
	pid_t child = fork();

	if (!child) {
		map_refilled(SIZE);
		_exit(!counter("kept_bytes"));
	}
	NEED(child_passed(child));
	CHECK(!counter("kept_bytes"));
}

TEST(process_that_takes_no_memory_again_keeps_no_frames, KNOWN_MACHINE, .guards = "KEPT_WANTED",
	.shows = REFILLED, .rounds = 1)
{
	char *memory = map_small(ELSEWHERE, 4 * SIZE);

	/* A fault soon after a free, such as one of the loader's, would count as taking memory again. */
	usleep(600000);
	memset(memory, OLD, 4 * SIZE);
	for (size_t offset = 0; offset < 4 * SIZE; offset += SIZE)
		map_small(memory + offset, SIZE);
	CHECK(counter("kept_bytes") < (long)SIZE / 2);
	map_refilled(SIZE);
}

TEST(kept_frames_stay_within_the_budget, KNOWN_MACHINE, .guards = "KEPT_BUDGET", .shows = REFILLED,
	.rounds = 1)
{
	tune("budget_kb", 256);
	map_refilled(4 * SIZE);
	CHECK(counter("kept_bytes") <= 256 * 1024);
}

TEST(kept_frames_yield_the_budget_to_an_unmap, KNOWN_MACHINE, .guards = "KEPT_YIELD",
	.shows = REFILLED " munmap_deferred", .rounds = 1)
{
	char *other = map_used(ELSEWHERE, SIZE / 2);
	long refused = counter("fallback_no_room");

	defer_another();
	tune("budget_kb", 256);
	map_refilled(2 * SIZE);
	unmap(other, SIZE / 2);
	CHECK(counter("fallback_no_room") == refused);
}

static void fill_the_budget(void)
{
	tune("budget_kb", 256);
	map_refilled(2 * SIZE);
	NEED(counter("kept_bytes") > (long)(SIZE - 4 * PAGE));
}

TEST(kept_frames_yield_the_budget_to_a_purge, KNOWN_MACHINE, .guards = "KEPT_YIELD",
	.shows = REFILLED " " ZEROED, .rounds = 1)
{
	char *other = map_used(ELSEWHERE, SIZE / 4);
	long released;

	zero_another();
	fill_the_budget();
	released = counter("dontneed_released");
	for (size_t offset = 0; offset < SIZE / 4; offset += PAGE)
		purge(other + offset, PAGE);
	CHECK(counter("retained_bytes") == SIZE / 4 && counter("dontneed_released") == released);
}

TEST(kept_frames_yield_the_budget_to_a_recycled_unmap, KNOWN_MACHINE, .guards = "KEPT_YIELD",
	.shows = REFILLED " " RECYCLED, .rounds = 1)
{
	char *view = map_view(NULL, VIEW_SIZE, new_file(VIEW_SIZE, OLD));
	long forced = counter("forced_recycle");

	CHECK(peer_call(all_old, view));
	fill_the_budget();
	unmap(view, VIEW_SIZE);
	CHECK(counter("forced_recycle") == forced);
}

TEST(no_frame_is_reused_while_its_zone_is_being_emptied, SPARE_MACHINE, .guards = "KEPT_ISOLATED",
	.shows = REFILLED, .rounds = 1)
{
	long refilled;

	map_refilled(SIZE);
	attach_device("isolate=1");
	refilled = counter(REFILLED);
	map_refilled(SIZE);
	detach_device();
	CHECK(counter(REFILLED) == refilled);
}

static long fill_3_mib(void *unused)
{
	(void)unused;
	memset(map_fresh(ELSEWHERE, 3 * MIB), NEW, 3 * MIB);
	return 0;
}

/* The peer's CPU has no frames to take. */
static void keep_here_and_allocate_there(void)
{
	map_refilled(2 * MIB);
	NEED(counter("kept_bytes") > (long)MIB);
	peer_call(fill_3_mib, NULL);
	CHECK(!oom_events());
}

TEST(cgroup_gets_its_kept_frames_back, SPARE_MACHINE, .guards = "KEPT_ROOM,OOM,RECLAIM", .shows = REFILLED,
	.rounds = 1)
{
	in_4_mib_cgroup(keep_here_and_allocate_there);
}

TEST(kept_frames_never_bring_a_cgroup_to_its_limit, SPARE_MACHINE, .guards = "KEPT_ROOM", .shows = REFILLED,
	.rounds = 1)
{
	in_4_mib_cgroup(keep_here_and_allocate_there);
	CHECK(!number_after(cgroup_file("memory.events"), "\nmax "));
	CHECK(falls_to_zero("kept_bytes") && number_after(cgroup_file("memory.current"), "") <= 4 * (long)MIB);
}

TEST(long_term_pin_gets_no_kept_frame, KNOWN_MACHINE, .guards = "KEPT_PIN", .shows = REFILLED, .rounds = 2)
{
	char *memory;
	long refilled;

	NEED(pin_buffer(map_small(ELSEWHERE, PAGE)) >= 0);
	memory = map_refilled(SIZE);
	NEED(counter("kept_bytes"));
	refilled = counter(REFILLED);
	CHECK(pin_buffer(memory) >= 0 && counter(REFILLED) == refilled);
}

TEST(memory_policy_is_obeyed_although_frames_are_kept, KNOWN_MACHINE, .guards = "KEPT_POLICY",
	.shows = REFILLED, .rounds = 2)
{
	char *memory = map_refilled(SIZE);

	*memory = NEW;
	bind_to_node_1(memory + PAGE);
	memory[PAGE] = NEW;
	CHECK(node_of(memory + PAGE) == 1);
}

TEST(frames_of_another_node_are_not_kept, KNOWN_MACHINE, .guards = "KEPT_NODE", .shows = REFILLED, .rounds = 1)
{
	char *remote = map_small(ELSEWHERE, SIZE), *memory;

	need_second_node();
	NEED(!syscall(SYS_mbind, remote, SIZE, MPOL_BIND, &(unsigned long){ 2 }, 8, 0));
	memset(remote, OLD, SIZE);
	/* This empties the pocket, and leaves it wanting more. */
	memory = map_refilled(SIZE);
	memset(memory, NEW, SIZE);
	memset(map_small(memory + SIZE, SIZE), NEW, SIZE);
	map_small(remote, SIZE);
	memory = map_small(memory + 2 * SIZE, PAGE);
	*memory = NEW;
	CHECK(node_of(memory) == 0);
}

TEST(fault_gets_a_middle_sized_folio_although_frames_are_kept, SPARE_MACHINE, .guards = "KEPT_SMALL",
	.shows = REFILLED, .rounds = 1)
{
	bool got_one;
	char *memory;

	need_kernel(6, 8);
	need_huge_pages();
	memory = map_refilled(SIZE);
	*memory = NEW;
	memory = map_fresh(memory + SIZE, 16 * PAGE);
	put(SIZE_64K, "always");
	*memory = NEW;
	got_one = resident(memory + PAGE);
	put(SIZE_64K, "never");
	CHECK(got_one);
}
