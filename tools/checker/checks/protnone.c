// SPDX-License-Identifier: GPL-2.0
/* A purge keeps its flush unless its pages are PROT_NONE. */
#include "harness/harness.h"

/* For more pages the kernel allocates a list, and flushes early if that fails. */
#define SIZE (4 * PAGE)

static void close_and_purge(char *memory)
{
	need_protnone();
	NEED(!mprotect(memory, SIZE, PROT_NONE));
	purge(memory, SIZE);
}

TEST(closed_and_purged_memory_faults_and_then_reads_zeroes, KNOWN_MACHINE,
	.shows = "protnone_spared")
{
	char *memory = map_used(NULL, SIZE);
	long sent = counter("kernel_madvise");

	close_and_purge(memory);
	CHECK(peer_read(memory) == FAULT);
	CHECK(counter("kernel_madvise") == sent);
	NEED(!mprotect(memory, SIZE, READ_WRITE));
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(!resident(memory + offset) && peer_read(memory + offset) == 0);
	unmap(memory, SIZE);
}

/* Read-only memory is never cleared in place, so its purge is the kernel's. */
TEST(purge_of_readable_memory_still_flushes, NOTHING, .guards = "NO_ACCESS",
	.shows = "protnone_spared")
{
	char *memory = map_used(NULL, SIZE);

	close_and_purge(map_used(NULL, SIZE));
	NEED(!mprotect(memory, SIZE, PROT_READ) && peer_read(memory) == OLD);
	purge(memory, SIZE);
	CHECK(peer_read(memory) == 0);
}

/* One call of the kernel's covers both mappings, and the second must not cancel the first's flush. */
TEST(purge_across_open_and_closed_memory_still_flushes, NOTHING, .shows = "protnone_spared")
{
	char *memory = map_used(NULL, 2 * SIZE);

	close_and_purge(map_used(NULL, SIZE));
	NEED(!mprotect(memory + SIZE, SIZE, PROT_NONE) && !mprotect(memory, SIZE, PROT_READ));
	NEED(peer_read(memory) == OLD);
	purge(memory, 2 * SIZE);
	CHECK(peer_read(memory) == 0);
}
