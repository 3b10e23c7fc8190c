// SPDX-License-Identifier: GPL-2.0
/* Reclaim takes pages whose PTEs latr has parked. */
#include "harness/steps.h"

/* The kernel sees no present PTE to flush for. */
TEST(mprotect_inside_an_epoch_stops_stores, OWN_CGROUP | SWAP, .guards = "TICK,SWITCH,EPOCH",
	.shows = "parking_deferred", .rounds = 8)
{
	char *memory;

	hold_for_long();
	memory = park_ahead_for_sure();
	NEED(!mprotect(memory, COLD_SIZE, PROT_READ));
	CHECK(peer_write(memory + COLD_SIZE / 2, STORED) == FAULT);
	CHECK(all_are(memory, COLD_SIZE, OLD));
	unmap_parked(memory);
}

TEST(evicted_page_has_no_translation_left, OWN_CGROUP | DISK, .guards = "TICK,SWITCH,PROOF",
	.shows = FORCED_PROOF, .rounds = 12)
{
	char *view, value = NEW;
	int file, decoy;

	if (slowdown() > 1 && !peer_is_tickless())
		finish(SKIPPED, "on so slow a kernel, the peer's tick always comes before the next batch");
	/* The deadline, too, could come before the next batch. */
	hold_for_long();
	enter_own_cgroup();
	put(cgroup_file("memory.swap.max"), "0");
	/* Clean pages are only ever parked ahead, so reclaim must have something to take first. */
	decoy = disk_file(DECOY_SIZE);
	file = disk_file(BATCH_SIZE);
	view = map_file(file, BATCH_SIZE, PROT_READ);
	NEED(!madvise(view, BATCH_SIZE, MADV_COLD));
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		CHECK(peer_read(view + at) == OLD);
	/* A batch that finds nothing may wake a worker on the peer's CPU, which flushes it. */
	for (int batch = 0; batch < 6 && resident(view + BATCH_SIZE / 2); batch++)
		reclaim_a_batch();
	take_freed_frames();
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		NEED(pwrite(file, &value, 1, at) == 1);
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		CHECK(peer_read(view + at) == NEW);
	unmap(view, BATCH_SIZE);
	close(file);
	close(decoy);
}

/* Once the epoch is over, the kernel takes it that no TLB holds a parked PTE, and flushes nothing. */
static void protect_meanwhile(void)
{
	char *memory = park_ahead_for_sure(), *page = memory + COLD_SIZE / 2;

	peer_leave();
	NEED(falls_to_zero("pending_states"));
	NEED(!mprotect(page, PAGE, PROT_READ));
	peer_return();
	CHECK(peer_write(page, STORED) == FAULT);
	CHECK(all_are(memory, COLD_SIZE, OLD));
	unmap_parked(memory);
}

TESTS_AFTER_ABSENCE(parked_page_is_protected, protect_meanwhile, OWN_CGROUP | SWAP, "GENERATION",
		    "reclaim_parked_ahead parking_deferred")
