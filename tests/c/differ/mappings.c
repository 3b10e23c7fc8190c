// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that make, change and remove anonymous mappings.
 *
 * Huge pages are on only by advice, and only aligned regions get that advice. Elsewhere, which
 * pages are huge would depend on the addresses.
 */
#include <string.h>

#include "differ.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

void unmap(char *start, long pages)
{
	if (pages)
		must(munmap(start, pages * PAGE), "munmap");
	spend(0);
}

/* Map too much and trim both ends, so as to start @phase pages after a multiple of @alignment. */
char *map_aligned(long pages, long alignment, long phase, int protection)
{
	char *area = map_or_exit((pages + alignment) * PAGE, protection, ANONYMOUS, -1);
	long head = alignment - ((long)area / PAGE - phase) % alignment;

	unmap(area, head);
	unmap(area + (head + pages) * PAGE, alignment - head);
	return area + head * PAGE;
}

static void unmap_range(const struct range *range)
{
	describe_range("munmap", range);
	unmap(range->start, range->pages);
	drop_region(isolate(range));
}

void remove_mapping(void)
{
	struct range range;

	if (room_for_regions() ? pick_range(&range, 0) : pick_region(&range, 0))
		unmap_range(&range);
}

/* Give back a little at one end, as an allocator does with what it has not handed out. */
void trim(void)
{
	long pages = between(1, 16);
	struct range range;

	if (!room_for_regions() || !pick_region(&range, 0) || range.pages <= pages)
		return;
	range = range_of(range.region, ONE_OF(0, range.pages - pages), pages);
	unmap_range(&range);
}

/* Returns NULL if it has had to unmap something instead. */
static struct region *map_region(bool shared, bool populate)
{
	long pages = some_pages();
	int flags = (shared ? MAP_SHARED : MAP_PRIVATE) | (populate ? MAP_POPULATE : 0);
	struct region *region;

	if (!room_for_regions()) {
		remove_mapping();
		return NULL;
	}
	describe("mmap %ld pages%s%s", pages, shared ? ", shared" : "", populate ? ", populated" : "");
	region = add_region(map_or_exit(pages * PAGE, READ_WRITE, flags | MAP_ANONYMOUS, -1), pages,
			    READ_WRITE);
	region->shared = shared;
	/* An allocator writes a header. */
	if (!one_in(4))
		*region->start = 1;
	spend(populate ? pages / 2 : 0);
	return region;
}

void map_anonymous(void)
{
	bool shared = one_in(10);

	map_region(shared, one_in(8));
}

void map_buffer(void)
{
	map_region(false, true);
}

/* Like a new hash table, in which some keys are looked up. */
void map_table(void)
{
	struct region *region = map_region(false, false);
	struct range range;

	if (!region)
		return;
	describe(", read a few");
	/* Reads that no write follows soon make zeropage give up on the process. */
	if (one_in(2))
		warm_up();
	range = range_of(region, 0, region->pages);
	read_pages(&range, 32);
}

void map_huge(void)
{
	long pages = ONE_OF(1, 1, 1, 2) * HUGE_PAGES;
	struct region *region;
	struct range range;

	if (!room_for_regions())
		return;
	region = add_region(map_aligned(pages, HUGE_PAGES, 0, READ_WRITE), pages, READ_WRITE);
	region->aligned = true;
	range = range_of(region, 0, pages);
	describe("mmap %ld aligned pages", pages);
	if (one_in(6))
		return;
	describe(", MADV_HUGEPAGE");
	note_result(madvise(range.start, range.bytes, MADV_HUGEPAGE));
	if (one_in(4))
		return;
	describe(", write");
	write_pages(&range, ONE_OF(1, 1, 16, HUGE_PAGES));
	spend(pages / 4);
}

void advise_size(void)
{
	bool huge = !one_in(3);
	struct range range;

	if (!room_for_regions() || !pick_range(&range, 0) || !range.region->aligned)
		return;
	describe_range(huge ? "MADV_HUGEPAGE" : "MADV_NOHUGEPAGE", &range);
	isolate(&range);
	note_result(madvise(range.start, range.bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
}

void collapse(void)
{
	struct range range;
	long result;

	if (!pick_range(&range, PROT_READ) || !range.region->aligned ||
	    (-(long)range.start & (HUGE_PAGES * PAGE - 1)) + HUGE_PAGES * PAGE > (long)range.bytes)
		return;
	describe_range("MADV_COLLAPSE", &range);
	result = madvise(range.start, range.bytes, MADV_COLLAPSE);
	/* Under a limit it fails or not by what reclaim has done. */
	if (plan.memory == ROOMY)
		note_result(result);
	spend(HUGE_PAGES / 2);
}

void protect(void)
{
	int protection = ONE_OF(PROT_NONE, PROT_READ, READ_WRITE, READ_WRITE);
	struct range range;
	struct region *region;

	if (!room_for_regions() || !pick_range(&range, 0))
		return;
	describe_range("mprotect", &range);
	describe(" to %d", protection);
	region = isolate(&range);
	if (note_result(mprotect(range.start, range.bytes, protection)))
		region->protection = protection;
}

void remap(void)
{
	struct region *region;
	struct range range;
	char *target = NULL;
	long pages;

	if (!room_for_regions() || !pick_range(&range, 0))
		return;
	describe_range("mremap", &range);
	region = isolate(&range);
	/* Shared anonymous memory has a fixed size, and a touch beyond it would be a SIGBUS. */
	pages = one_in(2) || (region->shared && region->file == NO_FILE) ?
		between(1, region->pages) : region->pages + between(0, 64);
	if (pages > LARGEST_REGION)
		pages = LARGEST_REGION;
	describe(" to %ld", pages);
	if (region->aligned)
		target = map_aligned(pages, HUGE_PAGES, (long)range.start / PAGE % HUGE_PAGES, PROT_NONE);
	target = mremap(range.start, range.bytes, pages * PAGE,
			MREMAP_MAYMOVE | (target ? MREMAP_FIXED : 0), target);
	if (!note_result((long)target))
		return;
	if (pages > region->pages)
		memset(region->states + region->pages, ORDINARY, pages - region->pages);
	region->start = target;
	region->pages = pages;
}

/* With MAP_FIXED over live pages, or at addresses that have just been unmapped. */
void replace(void)
{
	bool unmap_first = one_in(2);
	struct region *region;
	struct range range;

	if (!room_for_regions() || !pick_range(&range, 0))
		return;
	describe_range(unmap_first ? "munmap and mmap again" : "MAP_FIXED", &range);
	region = isolate(&range);
	if (unmap_first)
		unmap(range.start, range.pages);
	must((long)mmap(range.start, range.bytes, READ_WRITE,
			ANONYMOUS | (unmap_first ? MAP_FIXED_NOREPLACE : MAP_FIXED), -1, 0), "mmap");
	*region = (struct region){
		range.start, range.pages, READ_WRITE, .aligned = region->aligned, .file = NO_FILE
	};
}

void lock_for_a_moment(void)
{
	struct range range;

	if (!room_for_regions() || !pick_range(&range, PROT_READ))
		return;
	describe_range("mlock and munlock", &range);
	isolate(&range);
	note_result(mlock(range.start, range.bytes));
	note_result(munlock(range.start, range.bytes));
	spend(range.pages);
}

/* The calls of a heap. Their mappings are either gone at once or kept for good, so need no region. */

void use_scratch(void)
{
	long pages = one_in(3) ? between(1, 16) : 1L << between(9, 21);
	char *start = map_or_exit(pages * PAGE, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1);

	describe("mmap, touch and munmap a scratch of %ld pages", pages);
	start[ONE_OF(0, pages - 1, below(pages)) * PAGE] = 1;
	weigh_cgroups();
	unmap(start, pages);
}

/* The kernel merges the first two kinds with their neighbours, and cannot merge the others. */
void keep(void)
{
	static const char *const kinds[] = { "plain", "aligned by trimming", "shared", "with a guard" };
	enum { PLAIN, TRIMMED, SHARED, GUARDED } kind = ONE_OF(PLAIN, TRIMMED, TRIMMED, SHARED, GUARDED);
	int flags = kind == SHARED ? MAP_SHARED | MAP_ANONYMOUS : ANONYMOUS;
	long pages = 2L << below(4);
	char *start = kind == TRIMMED ? map_aligned(pages, pages, 0, READ_WRITE) :
					map_or_exit(pages * PAGE, READ_WRITE, flags, -1);

	describe("mmap and keep %ld pages, %s", pages, kinds[kind]);
	if (kind == GUARDED)
		must(mprotect(start, PAGE, PROT_NONE), "mprotect");
	if (!one_in(6))
		start[PAGE] = 1;
}
