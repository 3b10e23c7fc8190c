// SPDX-License-Identifier: GPL-2.0
/*
 * The quarantine against a model that knows, for each page, the generation of its last unmap.
 * It must cover every page that is not proven, and be empty once all of them are.
 */
#include "kernel.h"

#include "unmap/quarantine.c"

#define PAGES 256

static struct latr_quarantine quarantine;
static u64 unmapped_at[PAGES], generation, proven;

static void unmap(unsigned long start, unsigned long end)
{
	latr_quarantine_add(&quarantine, start, end, ++generation);
	while (start < end)
		unmapped_at[start++] = generation;
}

/* As a loop does that steering leads downwards. */
static void unmap_top_of_clear(void)
{
	unsigned long end = quarantine.clear.end;

	if (end > quarantine.clear.start)
		unmap(end - 1, end);
}

static void take_a_step(void)
{
	unsigned long page = below(PAGES - 4), choice = below(100);

	if (choice < 45) {
		unmap(page, page + 1 + below(3));
	} else if (choice < 75) {
		unmap_top_of_clear();
	} else if (choice < 92) {
		latr_quarantine_note_clear(&quarantine, page + 1);
	} else if (choice < 94) {
		u64 retired = below(20) + (generation > 20 ? generation - 20 : 0);

		/* States of different CPUs retire in any order. */
		latr_quarantine_prove(&quarantine, min(retired, generation));
		proven = max(proven, min(retired, generation));
	} else {
		latr_quarantine_expire(&quarantine);
	}
}

static void check_set(const struct latr_range_set *set)
{
	CHECK(set->nr <= LATR_SET_RANGES);
	for (unsigned int i = 1; i < set->nr; i++)
		CHECK(set->ranges[i - 1].end <= set->ranges[i].start);
}

static void check(void)
{
	check_set(&quarantine.old);
	check_set(&quarantine.young);
	for (unsigned long page = 0; page < PAGES; page++) {
		const struct latr_range *range = latr_quarantine_find(&quarantine, page, page + 1);

		CHECK(range || unmapped_at[page] <= proven);
		CHECK(!range || (range->start <= page && page < range->end));
		CHECK(!range || !latr_quarantine_empty(&quarantine));
		CHECK(!range || !latr_quarantine_is_clear(&quarantine, page, page + 1));
	}
}

int main(void)
{
	for (int round = 0; round < 200; round++) {
		for (int step = 0; step < 200; step++) {
			take_a_step();
			check();
		}
		proven = generation;
		latr_quarantine_prove(&quarantine, proven);
		latr_quarantine_expire(&quarantine);
		CHECK(latr_quarantine_empty(&quarantine));
	}
	return 0;
}
