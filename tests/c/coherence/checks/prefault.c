// SPDX-License-Identifier: GPL-2.0
/* What latr maps ahead in vain goes again. A real CPU's prefetch may make such a page look used. */
#include "lab.h"

TEST(untouched_page_mapped_ahead_is_missing, KNOWN_MACHINE, .guards = "LOOK", .shows = PREFAULTED, .rounds = 2)
{
	CHECK(!resident(map_prefaulted() + PAGE));
}

TEST(untouched_pages_mapped_ahead_leave_rss, KNOWN_MACHINE, .guards = "AGE",
	.shows = PREFAULTED " prefault_released", .rounds = 1)
{
	map_prefaulted();
	CHECK(falls_to_zero("retained_bytes"));
}

TEST(userfaultfd_gets_its_fault_on_a_page_mapped_ahead, KNOWN_MACHINE, .guards = "FOREIGN_USERFAULT,USERFAULT",
	.shows = PREFAULTED, .rounds = 1)
{
	char *page = map_prefaulted() + PAGE;

	trap_missing(page, PAGE);
	CHECK(peer_read(page) == FAULT);
}

TEST(scattered_writes_soon_get_nothing_mapped_ahead, KNOWN_MACHINE, .guards = "REACH", .shows = PREFAULTED,
	.rounds = 1)
{
	char *memory;
	long before = 0;

	map_prefaulted();
	memory = map_refilled(MIB);
	for (int write = 0; write < 12; write++) {
		before = counter(PREFAULTED);
		*map_small(memory, MIB / 2) = NEW;
	}
	CHECK(counter(PREFAULTED) == before);
}
