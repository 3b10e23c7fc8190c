// SPDX-License-Identifier: GPL-2.0
/*
 * How to make glibc hold and release memory, through its public calls.
 *
 * malloc_trim() never shrinks the top of a thread's arena. Only freeing 64 KiB
 * or more in that very arena does. So we keep an anchor in each: an unused
 * block, which any thread can cut short with realloc() to cause such a free,
 * and then extend again where it lies.
 */
#include <limits.h>
#include <malloc.h>

#include "tlbmalloc.h"

#define ANCHOR_SIZE (65 * KIB)
#define PROBE_BLOCKS 16
#define PROBE_SIZE (64 * KIB)

struct anchor {
	struct anchor *link;
	bool permanent;
};

/* A fork may copy this at any moment, so an anchor is off the list while glibc works on it. */
static struct anchor *_Atomic anchors;
static __thread bool has_permanent_anchor;

/*
 * glibc raises its mmap and trim thresholds to suit the mapped blocks that the
 * program frees, but stops for good at the first mallopt(). We then go on for it.
 */
static atomic_long mmap_threshold = STOCK_THRESHOLD;
static bool tuned;

static void set_thresholds(long trim, long pad)
{
	tuned = true;
	next.mallopt(M_TOP_PAD, pad);
	next.mallopt(M_TRIM_THRESHOLD, trim);
}

static void set_stock_thresholds(void)
{
	long mapped_from = GET(mmap_threshold);

	set_thresholds(mapped_from > STOCK_THRESHOLD ? 2 * mapped_from : STOCK_THRESHOLD,
		       STOCK_THRESHOLD);
}

bool arenas_outgrown(long usable)
{
	return usable > GET(mmap_threshold) && usable < MMAP_THRESHOLD_MAX - 4 * KIB;
}

void arenas_raise_mmap_threshold(long usable, bool holding)
{
	if (!arenas_outgrown(usable))
		return;
	/* The size of its mapping. */
	SET(mmap_threshold, (usable | (4 * KIB - 1)) + 1);
	if (!tuned)
		return;
	next.mallopt(M_MMAP_THRESHOLD, GET(mmap_threshold));
	if (!holding)
		set_stock_thresholds();
}

static void push(struct anchor *anchor)
{
	anchor->link = anchors;
	anchors = anchor;
}

static void add_anchor(bool permanent)
{
	struct anchor *fresh = next.malloc(ANCHOR_SIZE);

	if (!fresh)
		return;
	for (struct anchor *anchor = anchors; anchor; anchor = anchor->link) {
		if (heap_of(anchor) == heap_of(fresh)) {
			next.free(fresh);
			return;
		}
	}
	fresh->permanent = permanent;
	has_permanent_anchor = permanent;
	push(fresh);
}

/* The main arena gets its anchor while it is empty: one at its top would keep it from shrinking. */
void arenas_anchor_first(void)
{
	add_anchor(true);
}

/* Anchor the calling thread's arena. */
void arenas_anchor(void)
{
	if (!has_permanent_anchor)
		add_anchor(false);
}

/* Make the anchor's arena apply the thresholds. Returns the anchor, which may have moved. */
static struct anchor *tug(struct anchor *anchor)
{
	anchor = next.realloc(anchor, sizeof(*anchor)) ?: anchor;
	return next.realloc(anchor, ANCHOR_SIZE) ?: anchor;
}

static void trim_anchored(bool keep_anchors)
{
	struct anchor *anchor = atomic_exchange(&anchors, NULL), *rest;

	for (; anchor; anchor = rest) {
		rest = anchor->link;
		if (keep_anchors || anchor->permanent)
			push(tug(anchor));
		else
			next.free(anchor);
	}
}

void arenas_hold(long trim, long pad)
{
	/* mallopt() takes an int, and -1 for never. */
	set_thresholds(trim > INT_MAX ? -1 : trim, pad);
}

/* Shrink every arena, and leave about @keep free bytes among them. Holding must follow. */
void arenas_release(long keep)
{
	long count = 0, share;

	for (struct anchor *anchor = anchors; anchor; anchor = anchor->link)
		count++;
	share = greater(keep / greater(count, 1), STOCK_THRESHOLD);
	set_thresholds(lesser(2 * share, INT_MAX), share);
	trim_anchored(true);
}

/* Go back to glibc's own thresholds, and let every arena catch up with them. */
void arenas_restore(void)
{
	set_stock_thresholds();
	trim_anchored(false);
}

/*
 * Try all of the above on the calling thread's arena, which is best a new one,
 * while the program's only thread waits. Also reports the bytes in use.
 */
bool arenas_obey(long *in_heaps, long *mapped)
{
	struct mallinfo2 before, grown, freed, released;
	void *blocks[PROBE_BLOCKS], *large;
	bool sizes_tell = true;
	int i;

	arenas_hold(HEAP_SIZE, STOCK_THRESHOLD);
	arenas_anchor();
	before = mallinfo2();
	for (i = 0; i < PROBE_BLOCKS; i++) {
		blocks[i] = next.malloc(PROBE_SIZE);
		sizes_tell &= blocks[i] && !is_mapped(next.malloc_usable_size(blocks[i]));
	}
	/* Too large to move the mmap threshold. */
	large = next.malloc(MMAP_THRESHOLD_MAX);
	grown = mallinfo2();
	if (large && grown.hblks > before.hblks)
		sizes_tell &= is_mapped(next.malloc_usable_size(large));
	next.free(large);
	while (i--)
		next.free(blocks[i]);
	freed = mallinfo2();
	arenas_release(0);
	released = mallinfo2();
	arenas_restore();

	*in_heaps = released.uordblks;
	*mapped = released.hblkhd;
	/* An arena that is shared with the program may have had room, and then shows nothing. */
	if (grown.arena < before.arena + PROBE_BLOCKS * PROBE_SIZE / 2)
		return sizes_tell;
	return sizes_tell && freed.arena >= grown.arena && released.arena < freed.arena;
}
