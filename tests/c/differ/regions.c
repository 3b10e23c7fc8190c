// SPDX-License-Identifier: GPL-2.0
/* What this process has mapped, so that its calls stay correct. */
#include <string.h>

#include "differ.h"

static struct region regions[24];
static int nr_regions, last_used;

/* For a new one, or for splitting one in three. */
bool room_for_regions(void)
{
	return nr_regions + 2 <= (int)ARRAY_SIZE(regions);
}

struct region *add_region(char *start, long pages, int protection)
{
	last_used = nr_regions++;
	regions[last_used] = (struct region){ start, pages, protection, .file = NO_FILE };
	return &regions[last_used];
}

void drop_region(struct region *region)
{
	*region = regions[--nr_regions];
	if (last_used >= nr_regions)
		last_used = region - regions < nr_regions ? region - regions : 0;
}

struct region *region_at(int index)
{
	return index < nr_regions ? &regions[index] : NULL;
}

struct range range_of(struct region *region, long first, long pages)
{
	return (struct range){
		region, first, pages, region->start + first * PAGE, pages * PAGE, region->states + first
	};
}

/* A touch beyond the end of a file would be a SIGBUS. */
static long pages_within_file(const struct region *region)
{
	long left = region->file == NO_FILE ? region->pages :
					      run->file_pages[region->file] - region->offset;

	return left < region->pages ? left : region->pages;
}

/*
 * Pick those pages of a region that may be touched with @protection, or all if that is 0. Like a
 * program, prefer the region that was used last. Returns false if it has no such pages.
 */
bool pick_region(struct range *range, int protection)
{
	struct region *region;
	long pages;

	if (!nr_regions)
		return false;
	if (one_in(6))
		last_used = below(nr_regions);
	region = &regions[last_used];
	pages = protection ? pages_within_file(region) : region->pages;
	if (pages <= 0 || (region->protection & protection) != protection)
		return false;
	*range = range_of(region, 0, pages);
	return true;
}

/* The same, or the head, the tail or the middle of it. */
bool pick_range(struct range *range, int protection)
{
	long pages, part;

	if (!pick_region(range, protection))
		return false;
	pages = range->pages;
	part = one_in(2) ? pages : between(1, one_in(3) && pages > 4 ? 4 : pages);
	*range = range_of(range->region, ONE_OF(0, pages - part, between(0, pages - part)), part);
	return true;
}

/* Cut @region after so many pages, and return the rest. */
static struct region *split(struct region *region, long pages)
{
	struct region *rest = &regions[nr_regions++];

	*rest = *region;
	rest->start += pages * PAGE;
	rest->offset += pages;
	rest->pages -= pages;
	memmove(rest->states, rest->states + pages, rest->pages);
	region->pages = pages;
	return rest;
}

/* Make @range a region of its own, ahead of a call that splits its VMA. There must be room. */
struct region *isolate(const struct range *range)
{
	struct region *region = range->region;

	if (range->first)
		region = split(region, range->first);
	if (range->pages < region->pages)
		split(region, range->pages);
	return region;
}

void describe_range(const char *call, const struct range *range)
{
	const struct region *region = range->region;

	describe("%s, %ld+%ld of %ld pages in region %td (%s%s", call, range->first, range->pages,
		 region->pages, region - regions, region->shared ? "shared" : "private",
		 region->aligned ? ", aligned" : "");
	if (region->file != NO_FILE)
		describe(", file %d", region->file);
	describe(")");
}

bool is_private_anonymous(const struct region *region)
{
	return region->file == NO_FILE && !region->shared;
}

/* Under a limit, which of the pages that may be reclaimed are reclaimed is the kernel's choice. */
bool presence_is_certain(const struct range *range, long page)
{
	enum page_state state = range->states[page];

	/* That feature drops a freed page at once, as reclaim might have. */
	if (allow_dontneed && (state == FREED || state == PURGED_AND_READ))
		return false;
	if (plan.memory == TIGHT)
		return state != FREED && range->region->file != DISK_FILE;
	return plan.memory == ROOMY;
}
