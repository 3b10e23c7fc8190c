// SPDX-License-Identifier: GPL-2.0
/* A thread that was away while latr worked comes back. parking.c and recycle.c have more such tests. */
#include <sys/utsname.h>

#include "harness/harness.h"

#define SIZE (8 * PAGE)

static void check_peer_shares(char *memory)
{
	for (size_t offset = 0; offset < SIZE; offset += PAGE) {
		memory[offset] = NEW;
		CHECK(peer_read(memory + offset) == NEW);
	}
}

/* One range goes just before the peer leaves, and the other while it is away. */
static void remap_both(void)
{
	char *memory = map_used(ARENA, 2 * SIZE);

	tune("deadline_ms", 1);
	unmap(memory, SIZE);
	peer_leave();
	unmap(memory + SIZE, SIZE);
	NEED(falls_to_zero("pending_states"));
	memset(map_fresh(memory, 2 * SIZE), STORED, 2 * SIZE);
	peer_return();
	check_peer_shares(memory);
	check_peer_shares(memory + SIZE);
}

TESTS_AFTER_ABSENCE(remapped_range_is_new, remap_both, NOTHING, NULL, "munmap_deferred")

static void release_meanwhile(void)
{
	char *memory = map_used(ARENA, SIZE);

	purge(memory, SIZE);
	peer_leave();
	NEED(!resident(memory));
	/* The freed pages find another use, or the purged ones would get them again. */
	memset(map_fresh(ARENA + HUGE, 4 * SIZE), STORED, 4 * SIZE);
	peer_return();
	check_peer_shares(memory);
}

TESTS_AFTER_ABSENCE(released_page_is_gone, release_meanwhile, NOTHING, "RELEASE_FLUSH",
		    "dontneed_zeroed dontneed_released")

/* With PTI, only what the kernel has touched is cached under the PCID that an idle CPU has. */
static long write_in_both_modes(void *address)
{
	*(char *)address = OLD;
	return uname(address);
}

/* An idle CPU keeps the address space loaded, and may walk its tables. Only the lab's CPU sees that. */
TEST(idle_cpu_keeps_no_freed_page_table, KNOWN_MACHINE | LAB_CPU, .guards = "LAZY_TABLES",
	.shows = "munmap_deferred", .rounds = 3)
{
	char *memory;

	plan_absence(ASLEEP);
	memory = map_fresh(ARENA, 2 * HUGE);
	keep_pages_small(memory, 2 * HUGE);
	NEED(!peer_call(write_in_both_modes, memory) && !peer_call(write_in_both_modes, memory + HUGE));
	peer_leave();
	unmap(memory, 2 * HUGE);
	NEED(falls_to_zero("pending_states"));
	/* The kernel frees tables after a grace period. */
	usleep(100000);
	peer_return();
	CHECK(peer_read(memory) == FAULT);
}

static long shootdowns_of_peer(void)
{
	const char *row = strstr(read_whole("/proc/interrupts"), "TLB:");
	long count = 0;

	NEED(row && sscanf(row, "TLB: %*d %ld", &count) == 1);
	return count;
}

/* The CPU that such a kernel can miss is in the middle of a switch, and so can look idle. */
TEST(own_flush_reaches_the_whole_mask_if_the_kernels_can_miss_a_cpu, KNOWN_MACHINE,
	.guards = "WHOLE_MASK", .shows = "dontneed_released", .rounds = 3)
{
	char *memory;
	long before;

	if (!file_has("/sys/kernel/latr/features/protnone/reason", "can miss a CPU"))
		finish(SKIPPED, "this kernel's flush misses no CPU");
	plan_absence(ASLEEP);
	memory = map_used(ARENA, SIZE);
	purge(memory, SIZE);
	peer_leave();
	before = shootdowns_of_peer();
	NEED(!resident(memory));
	CHECK(shootdowns_of_peer() > before);
	peer_return();
}
