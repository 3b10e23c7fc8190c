// SPDX-License-Identifier: GPL-2.0
/* A purge keeps its flush unless its pages are PROT_NONE. */
#include "harness/steps.h"

/* For more pages the kernel allocates a list, and flushes early if that fails. */
#define SIZE (4 * PAGE)

/* Read-only memory is never cleared in place, so its purge is the kernel's. */
TEST(purge_of_readable_memory_still_flushes, NOTHING, .guards = "NO_ACCESS",
	.shows = "protnone_spared")
{
	char *memory = map_used(NULL, SIZE);

	close_and_purge(map_used(NULL, SIZE), SIZE);
	NEED(!mprotect(memory, SIZE, PROT_READ) && peer_read(memory) == OLD);
	purge(memory, SIZE);
	CHECK(peer_read(memory) == 0);
}

/* One call of the kernel's covers both mappings, and the second must not cancel the first's flush. */
TEST(purge_across_open_and_closed_memory_still_flushes, NOTHING, .shows = "protnone_spared")
{
	char *memory = map_used(NULL, 2 * SIZE);

	close_and_purge(map_used(NULL, SIZE), SIZE);
	NEED(!mprotect(memory + SIZE, SIZE, PROT_NONE) && !mprotect(memory, SIZE, PROT_READ));
	NEED(peer_read(memory) == OLD);
	purge(memory, 2 * SIZE);
	CHECK(peer_read(memory) == 0);
}
