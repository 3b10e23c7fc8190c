// SPDX-License-Identifier: GPL-2.0
/* The calls that ask the kernel about this process's memory. */
#include <fcntl.h>
#include <unistd.h>

#include "differ.h"

/* What steering may cost. */
#define MORE_MAPPINGS 63
#define MORE_PAGE_TABLES_KIB 1024

#define PAGEMAP_FRAME ((1UL << 55) - 1)
#define PAGEMAP_EXCLUSIVE (1UL << 56)
#define PAGEMAP_SWAPPED (1UL << 62)
#define PAGEMAP_PRESENT (1UL << 63)

static uint64_t zero_frame;

static void read_pagemap(const void *start, long pages, uint64_t *entries)
{
	int file = must(open("/proc/self/pagemap", O_RDONLY), "pagemap");

	must(pread(file, entries, pages * sizeof(*entries), (long)start / PAGE * sizeof(*entries)),
	     "pagemap");
	close(file);
}

void find_zero_page(void)
{
	void *page = map_or_exit(PAGE, PROT_READ, ANONYMOUS | MAP_POPULATE, -1);

	read_pagemap(page, 1, &zero_frame);
	zero_frame &= PAGEMAP_FRAME;
}

static void note_mincore(const struct range *range)
{
	struct note resident = { .name = "mincore" };
	static unsigned char flags[LARGEST_REGION];

	must(mincore(range->start, range->bytes, flags), "mincore");
	for (long page = 0; page < range->pages; page++)
		tally(&resident, page, (flags[page] & 1) && presence_is_certain(range, page));
	note(resident);
	spend(range->pages / 32);
}

static void note_pagemap(const struct range *range)
{
	struct note present = { .name = "present" }, swapped = { .name = "swapped" };
	struct note exclusive = { .name = "exclusive" }, zero = { .name = "zero page" };
	/* Reclaim may split a huge page, and then maps the zero page for its unused parts. */
	bool may_split = range->region->aligned && plan.memory != ROOMY;
	static uint64_t entries[LARGEST_REGION];

	read_pagemap(range->start, range->pages, entries);
	for (long page = 0; page < range->pages; page++) {
		uint64_t entry = presence_is_certain(range, page) ? entries[page] : 0;

		tally(&present, page, !!(entry & PAGEMAP_PRESENT));
		tally(&swapped, page, !!(entry & PAGEMAP_SWAPPED));
		if (may_split || !(entry & PAGEMAP_PRESENT))
			continue;
		tally(&exclusive, page, !!(entry & PAGEMAP_EXCLUSIVE));
		tally(&zero, page, (entry & PAGEMAP_FRAME) == zero_frame);
	}
	note(present);
	note(swapped);
	note(exclusive);
	note(zero);
	spend(10 + range->pages / 32);
}

void note_lazy_free(void)
{
	if (plan.memory != ROOMY || allow_dontneed)
		return;
	drain_lru_batch();
	note((struct note){ "LazyFree KiB", .value = field_of("/proc/self/smaps_rollup", "LazyFree:") });
	spend(40);
}

static void note_layout(void)
{
	struct note mappings = { "mappings", .allowance = MORE_MAPPINGS };
	int file = must(open("/proc/self/maps", O_RDONLY), "maps");
	char text[PAGE];
	long length;

	while ((length = must(read(file, text, sizeof(text)), "maps")))
		while (length--)
			mappings.value += text[length] == '\n';
	close(file);
	note(mappings);
	note((struct note){
		"page table KiB", .allowance = MORE_PAGE_TABLES_KIB,
		.value = field_of("/proc/self/status", "VmPTE:")
	});
}

void look_at_pages(void)
{
	bool by_pagemap = one_in(2);
	struct range range;

	if (!pick_range(&range, 0))
		return;
	describe_range(by_pagemap ? "pagemap" : "mincore", &range);
	if (by_pagemap)
		note_pagemap(&range);
	else
		note_mincore(&range);
}

void look_at_process(void)
{
	describe("read smaps_rollup, maps and status");
	note_lazy_free();
	note_layout();
	spend(100);
}

/* Of the contents only a sample, since reading all of them would cost as much as the run. */
void survey(void)
{
	struct region *region;

	describe("final survey");
	note_lazy_free();
	note_layout();
	for (int i = 0; (region = region_at(i)); i++) {
		struct range range = range_of(region, 0, region->pages);

		note_mincore(&range);
		note_pagemap(&range);
		if (region->protection && region->file == NO_FILE)
			read_pages(&range, 1 + region->pages / 16);
	}
}
