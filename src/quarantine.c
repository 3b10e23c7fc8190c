// SPDX-License-Identifier: GPL-2.0
/*
 * The set of addresses that must not get a new translation yet.
 *
 * It has a fixed size and may cover too much, which only costs a detour or a
 * flush. One merged set would never expire under a steady load, so there are
 * two epochs: the old one takes nothing new, and soon does.
 */
#include "latr.h"

#include <linux/string.h>

#include "quarantine.h"

static void join_with_next(struct latr_epoch *epoch, unsigned int index)
{
	struct latr_range *range = &epoch->ranges[index];

	range->end = max(range->end, range[1].end);
	epoch->nr--;
	memmove(range + 1, range + 2, (epoch->nr - index - 1) * sizeof(*range));
}

static void join_closest(struct latr_epoch *epoch)
{
	const struct latr_range *ranges = epoch->ranges;
	unsigned int i, best = 0;

	for (i = 1; i + 1 < epoch->nr; i++)
		if (ranges[i + 1].start - ranges[i].end < ranges[best + 1].start - ranges[best].end)
			best = i;
	join_with_next(epoch, best);
}

static void insert(struct latr_epoch *epoch, unsigned long start, unsigned long end)
{
	struct latr_range *range = epoch->ranges;
	unsigned int index;

	for (index = 0; index < epoch->nr && range->end < start; index++)
		range++;

	if (index < epoch->nr && range->start <= end) {
		range->start = min(range->start, start);
		range->end = max(range->end, end);
		while (index + 1 < epoch->nr && range[1].start <= range->end)
			join_with_next(epoch, index);
		return;
	}
	memmove(range + 1, range, (epoch->nr - index) * sizeof(*range));
	*range = (struct latr_range){ start, end };
	if (++epoch->nr > LATR_EPOCH_RANGES)
		join_closest(epoch);
}

/* Generations must not fall from call to call. */
void latr_quarantine_add(struct latr_quarantine *quarantine, unsigned long start,
			 unsigned long end, u64 generation)
{
	struct latr_epoch *epoch;

	latr_quarantine_expire(quarantine);
	if (!quarantine->epochs[!quarantine->young].nr)
		quarantine->young = !quarantine->young;
	epoch = &quarantine->epochs[quarantine->young];
	epoch->generation = generation;
	insert(epoch, start, end);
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
	u64 proven = latr_quarantine_proven(quarantine);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(quarantine->epochs); i++) {
		struct latr_epoch *epoch = &quarantine->epochs[i];

		if (epoch->nr && epoch->generation <= proven) {
			epoch->nr = 0;
			quarantine->cursor = 0;
		}
	}
}

/* Call after a real flush of the whole mm. */
void latr_quarantine_clear(struct latr_quarantine *quarantine)
{
	quarantine->epochs[0].nr = 0;
	quarantine->epochs[1].nr = 0;
	quarantine->cursor = 0;
}

/* Some range that overlaps @start up to @end, or NULL. */
const struct latr_range *latr_quarantine_find(const struct latr_quarantine *quarantine,
					      unsigned long start, unsigned long end)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(quarantine->epochs); i++) {
		const struct latr_epoch *epoch = &quarantine->epochs[i];
		const struct latr_range *range = epoch->ranges, *last = range + epoch->nr;

		for (; range < last && range->start < end; range++)
			if (range->end > start)
				return range;
	}
	return NULL;
}
