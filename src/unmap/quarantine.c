// SPDX-License-Identifier: GPL-2.0
/*
 * The quarantine is the set of a process's addresses that other CPUs may still translate,
 * because the flush of their munmap() was deferred. None of them may be mapped again.
 *
 * A range leaves the quarantine when its generation is proven, which means that every CPU
 * has flushed that far. The invariant is that the quarantine covers each range that is not
 * yet proven. It has a fixed size and may cover more, which only costs a detour or a flush.
 *
 * One merged set of ranges would never expire under a steady load, since it would always have
 * a new one. So there are two: the young set takes new ranges, while the old one only waits.
 */
#include "base/latr.h"

#include <linux/string.h>

#include "unmap/quarantine.h"

static void join_with_next(struct latr_range_set *set, unsigned int index)
{
	struct latr_range *range = &set->ranges[index];

	range->end = max(range->end, range[1].end);
	set->nr--;
	memmove(range + 1, range + 2, (set->nr - index - 1) * sizeof(*range));
}

static void join_closest(struct latr_range_set *set)
{
	const struct latr_range *ranges = set->ranges;
	unsigned int i, best = 0;

	for (i = 1; i + 1 < set->nr; i++)
		if (ranges[i + 1].start - ranges[i].end < ranges[best + 1].start - ranges[best].end)
			best = i;
	join_with_next(set, best);
}

/* Returns where the range went, unless a join has moved it. */
static unsigned int insert(struct latr_range_set *set, unsigned long start, unsigned long end)
{
	struct latr_range *range = set->ranges;
	unsigned int index;

	for (index = 0; index < set->nr && range->end < start; index++)
		range++;

	if (index < set->nr && range->start <= end) {
		range->start = min(range->start, start);
		range->end = max(range->end, end);
		while (index + 1 < set->nr && range[1].start <= range->end)
			join_with_next(set, index);
		return index;
	}
	memmove(range + 1, range, (set->nr - index) * sizeof(*range));
	*range = (struct latr_range){ start, end };
	if (++set->nr > LATR_SET_RANGES)
		join_closest(set);
	return min(index, set->nr - 1);
}

static noinline void add_anywhere(struct latr_quarantine *quarantine, unsigned long start,
				  unsigned long end, u64 generation)
{
	struct latr_range_set *set;

	latr_quarantine_expire(quarantine);
	set = quarantine->old.nr ? &quarantine->young : &quarantine->old;
	set->generation = generation;
	set->last = insert(set, start, end);
	latr_assert(start < end && set->last < set->nr && set->nr <= LATR_SET_RANGES);
	/* A join may have covered any gap. */
	if (latr_guard(CLEAR))
		quarantine->clear.start = quarantine->clear.end;
}

/* Generations must not fall from call to call. */
void latr_quarantine_add(struct latr_quarantine *quarantine, unsigned long start,
			 unsigned long end, u64 generation)
{
	struct latr_range *last = &quarantine->young.ranges[quarantine->young.last];

	/* The usual case: steering gave out the top of what is clear, and here it comes back. */
	if (likely(quarantine->young.nr && last->start == end && quarantine->clear.end == end &&
		   quarantine->clear.start <= start && !latr_quarantine_may_expire(quarantine))) {
		quarantine->young.generation = generation;
		last->start = start;
		if (latr_guard(CLEAR_TOP))
			quarantine->clear.end = start;
	} else {
		add_anywhere(quarantine, start, end, generation);
	}
}

/*
 * A state of @generation has retired. Its targets have caught up with all the
 * mm's earlier generations too, and every other CPU will before it next runs
 * the mm. Needs no lock.
 */
void latr_quarantine_prove(struct latr_quarantine *quarantine, u64 generation)
{
	latr_raise_to(&quarantine->proven, generation);
}

void latr_quarantine_expire(struct latr_quarantine *quarantine)
{
	while (quarantine->old.nr && latr_quarantine_may_expire(quarantine)) {
		quarantine->old = quarantine->young;
		quarantine->young.nr = 0;
		quarantine->clear = (struct latr_range){};
	}
}

/* Call after a real flush of the whole mm. */
void latr_quarantine_clear(struct latr_quarantine *quarantine)
{
	quarantine->old.nr = 0;
	quarantine->young.nr = 0;
	quarantine->clear = (struct latr_range){};
}

/* From where up to @end @set has no range. */
static unsigned long clear_from(const struct latr_range_set *set, unsigned long end)
{
	unsigned long start = 0;
	unsigned int i;

	for (i = 0; i < set->nr && set->ranges[i].start < end; i++)
		start = min(set->ranges[i].end, end);
	return start;
}

/* Remember how far down from @end there is no range. */
void latr_quarantine_note_clear(struct latr_quarantine *quarantine, unsigned long end)
{
	quarantine->clear.start = max(clear_from(&quarantine->old, end),
				      clear_from(&quarantine->young, end));
	quarantine->clear.end = end;
}

static const struct latr_range *find(const struct latr_range_set *set, unsigned long start,
				     unsigned long end)
{
	const struct latr_range *range = set->ranges, *last = range + set->nr;

	for (; range < last && range->start < end; range++)
		if (range->end > start)
			return range;
	return NULL;
}

/* Some range that overlaps @start up to @end, or NULL. */
const struct latr_range *latr_quarantine_find(const struct latr_quarantine *quarantine,
					      unsigned long start, unsigned long end)
{
	return find(&quarantine->old, start, end) ?: find(&quarantine->young, start, end);
}
