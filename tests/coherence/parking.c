// SPDX-License-Identifier: GPL-2.0
/* Reclaim, KSM and AutoNUMA take pages whose PTEs latr has parked. */
#include <linux/mempolicy.h>

#include "harness.h"

#define COLD_PAGES	96
#define COLD_SIZE	(COLD_PAGES * PAGE)
#define DECOY_SIZE	(64 * PAGE)
#define RECLAIM_STATE	"/sys/kernel/latr/features/reclaim/state"

static int node_of(char *page)
{
	int node = -1;

	NEED(!syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0));
	return node;
}

/*
 * Return memory that latr has most likely just parked, ahead of reclaim, and
 * that the peer has translations for. Reclaim itself takes only a decoy. That is
 * not mapped, so nothing flushes; and clear_refs does not flush either.
 */
static char *park_ahead(void)
{
	static bool entered;
	char *memory;

	if (!entered)
		enter_cgroup("max", "max");
	entered = true;
	memory_file(DECOY_SIZE);
	memory = map_used(ARENA, COLD_SIZE);
	put("/proc/self/clear_refs", "1");
	put(CGROUP "/memory.reclaim", "4K");
	return memory;
}

/* The decoy stayed open, as closing it takes long enough to end the epoch. */
static void forget(char *memory)
{
	unmap(memory, COLD_SIZE);
	syscall(SYS_close_range, 3, ~0U, 0);
}

static char *park_ahead_for_sure(void)
{
	for (int tries = 0; tries < 50; tries++) {
		long before = counter("reclaim_parked_ahead");
		char *memory = park_ahead();

		if (counter("reclaim_parked_ahead") - before >= COLD_PAGES / 2)
			return memory;
		forget(memory);
	}
	finish(NOT_SHOWN, "nothing was parked ahead");
}

/* The kernel sees no present PTE to flush for. */
TEST(mprotect_inside_an_epoch_stops_stores, .guards = "EPOCH", .shows = "parking_deferred")
{
	char *memory = park_ahead();

	NEED(!mprotect(memory, COLD_SIZE, PROT_READ));
	CHECK(peer_write(memory + COLD_SIZE / 2, STORED) == FAULT);
	CHECK(all_are(memory, COLD_SIZE, OLD));
	forget(memory);
}

TEST(swapped_page_has_no_translation_left, .guards = "PROOF", .shows = "reclaim_parked")
{
	char *memory = map_used(NULL, 4 * PAGE);

	NEED(!madvise(memory, 4 * PAGE, MADV_PAGEOUT));
	/* Backwards, so that a page does not come back to its own frame. */
	for (int page = 3; page >= 0; page--)
		CHECK(memory[page * PAGE]++ == OLD);
	for (int page = 0; page < 4; page++)
		CHECK(peer_read(memory + page * PAGE) == OLD + 1);
	unmap(memory, 4 * PAGE);
}

TEST(evicted_page_has_no_translation_left, .guards = "PROOF", .shows = "reclaim_parked",
	.rounds = 15)
{
	int file = disk_file(PAGE);
	char *view = map_file(file, PAGE, PROT_READ), *other, value = NEW;

	NEED(!madvise(view, PAGE, MADV_PAGEOUT));
	other = map_fresh(NULL, PAGE);
	*other = STORED;
	NEED(pwrite(file, &value, 1, 0) == 1);
	CHECK(peer_read(view) == NEW);
	unmap(other, PAGE);
	unmap(view, PAGE);
	close(file);
}

/* The peer is on the other node, and balancing is off. */
TEST(touch_of_a_parked_page_keeps_it_where_it_is, .guards = "RESCUE", .shows = "pages_rescued",
	.rounds = 2)
{
	long hints = number_after("/proc/vmstat", "numa_hint_faults ");
	char *memory = park_ahead_for_sure(), *page = memory + COLD_SIZE / 2;
	int node = node_of(page);

	/* A real flush, so that the peer faults. */
	NEED(!mprotect(map_used(NULL, PAGE), PAGE, PROT_NONE));
	peer_touch(memory, COLD_SIZE);
	CHECK(node >= 0 && node_of(page) == node);
	CHECK(number_after("/proc/vmstat", "numa_hint_faults ") == hints);
	forget(memory);
}

/* With this advice, the kernel itself pays no heed to the touch. */
TEST(page_touched_in_its_epoch_stays_in_memory, .guards = "KEEP_TOUCHED", .shows = "pages_rescued",
	.rounds = 2)
{
	char *memory = park_ahead_for_sure(), *page = memory + 8 * PAGE;

	NEED(!madvise(memory, COLD_SIZE, MADV_SEQUENTIAL));
	CHECK((*page)++ == OLD);
	put(CGROUP "/memory.reclaim", "4K");
	CHECK(resident(page) && !resident(page + PAGE));
	forget(memory);
}

TEST(switching_reclaim_off_leaves_nothing_parked, .guards = "UNPARK",
	.shows = "reclaim_parked_ahead", .rounds = 1)
{
	char *memory = park_ahead_for_sure();
	long rescued;

	put(RECLAIM_STATE, "off");
	rescued = counter("pages_rescued");
	peer_touch(memory, COLD_SIZE);
	rescued = counter("pages_rescued") - rescued;
	put(RECLAIM_STATE, "on");
	CHECK(!rescued && all_are(memory, COLD_SIZE, OLD));
}

static long read_in_turn(void *pages)
{
	return try_read(pages) == try_read(pages + PAGE) ? try_read(pages) : FAULT;
}

/* Our hinting fault moves the page while the peer, which only reads, has not swept. */
TEST(numa_moves_no_page_that_a_cpu_still_reaches, .guards = "EPOCH_FLUSH",
	.shows = "numa_deferred", .rounds = 12)
{
	char *memory = map_used(ARENA, 2 * PAGE), *pages[] = { memory, memory + PAGE };
	long scans = counter("numa_deferred");
	int nodes[] = { 1, 1 }, status[2];

	NEED(!syscall(SYS_move_pages, 0, 2, pages, nodes, status, MPOL_MF_MOVE));
	put("/proc/sys/kernel/numa_balancing", "1");
	for (int turn = 1; turn % 256 || (counter("numa_deferred") == scans && turn < 1 << 18);
	     turn++) {
		memory[0] = turn & 0x7f;
		memory[PAGE] = turn & 0x7f;
		CHECK(peer_call(read_in_turn, memory) == (turn & 0x7f));
	}
}
