// SPDX-License-Identifier: GPL-2.0
/* Unmaps and purges that latr must leave to the kernel. */
#include "lab.h"

TEST(hugetlb_memory_faults_at_once, SPARE_MACHINE, .shows = "munmap_deferred fallback_mapping")
{
	put("/proc/sys/vm/nr_hugepages", "1");
	defer_another();
	check_unmap_faults_at_once(map_at(ARENA, HUGE, READ_WRITE, PRIVATE | MAP_HUGETLB, -1), HUGE);
}

TEST(memory_whose_tables_a_device_walks_faults_at_once, SPARE_MACHINE, .guards = "WALKER",
	.shows = "munmap_deferred fallback_notifier", .rounds = 1)
{
	for (int i = 0; i < 10; i++)
		defer_another();
	attach_device("");
	for (int i = 0; i < 40; i++)
		check_unmap_faults_at_once(map_used(NULL, PAGE), PAGE);
}

/* The kernel gathers about 10,000 pages at most, and must then flush to free them. */
TEST(unmap_that_flushes_midway_leaves_no_translation, KNOWN_MACHINE, .shows = "fallback_mid_unmap",
	.rounds = 1)
{
	size_t size = 48 * MIB;
	char *memory = map_fresh(ARENA, size);

	keep_pages_small(memory, size);
	NEED(!madvise(memory, size, MADV_POPULATE_WRITE));
	CHECK(peer_read(memory) == 0 && peer_read(memory + size - 1) == 0);
	unmap(memory, size);
	CHECK(peer_read(memory) == FAULT && peer_read(memory + size - 1) == FAULT);
}

TEST(purge_in_a_virtual_machine_host_frees_at_once, SPARE_MACHINE,
	.guards = "NEW_NOTIFIER,NOTIFIER", .shows = ZEROED " fallback_notifier", .rounds = 1)
{
	char *memory = map_used(NULL, 32 * PAGE);
	long before;

	zero_another();
	host_virtual_machine();
	before = anonymous_bytes();
	purge(memory, 32 * PAGE);
	CHECK(anonymous_bytes() < before - 16 * (long)PAGE);
}

TEST(purge_leaves_a_merged_twin_its_data, SPARE_MACHINE, .guards = "DIRTY,EXCLUSIVE",
	.shows = ZEROED " fallback_page", .rounds = 1)
{
	char *memory = map_used(NULL, 2 * PAGE);

	zero_another();
	NEED(!madvise(memory, 2 * PAGE, MADV_MERGEABLE));
	put("/sys/kernel/mm/ksm/run", "1");
	while (!number_after("/proc/self/ksm_merging_pages", ""))
		usleep(10000);
	put("/sys/kernel/mm/ksm/run", "0");
	purge(memory, PAGE);
	check_reads_zeroes(memory, PAGE);
	CHECK(peer_read(memory + PAGE) == OLD);
}
