/* SPDX-License-Identifier: GPL-2.0 */
/* The shape and the bounds of a batch of writeback.c. */
#ifndef LATR_WRITEBACK_H
#define LATR_WRITEBACK_H

#include <linux/pagemap.h>

/* The most pages of one batch, unless its first folio has more. It bounds the time under locks. */
#define LATR_BATCH_PAGES	512L
#define LATR_BATCH_RUNS		96

/*
 * The bound of a batch, if writeback has so many pages @left to write. A sync ignores that count,
 * and btrfs goes on for a few folios after compression has made it negative.
 */
static inline unsigned long latr_batch_bound(bool syncs, long left)
{
	if (!latr_guard(BATCH_BOUND))
		return ULONG_MAX;
	return syncs ? LATR_BATCH_PAGES : clamp(left, 0L, LATR_BATCH_PAGES);
}

/* Dirty pages of one file that writeback is about to write, in order, as runs of page offsets from @base. */
struct latr_dirty_runs {
	pgoff_t base;
	unsigned int nr;
	struct {
		u32 first, end;
	} runs[LATR_BATCH_RUNS];
};

#endif /* LATR_WRITEBACK_H */
