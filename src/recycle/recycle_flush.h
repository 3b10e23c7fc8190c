/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_RECYCLE_FLUSH_H
#define LATR_RECYCLE_FLUSH_H

#include <linux/atomic.h>
#include <linux/types.h>

#define LATR_RECYCLER_SLOTS 32

/**
 * struct latr_recycler - what threads with the same hash must flush when they change CPU
 * @owner: the last of them to recycle and its CPU, or 0 once @generation covers that too
 * @generation: a CPU that has reached it translates nothing that the others have recycled
 */
struct latr_recycler {
	u64 owner;
	atomic64_t generation;
};

/**
 * struct latr_withheld - the flushes that one mm's recycled unmaps have left out
 * @generation: that of the last; under the mmap lock
 * @threads: who made them
 */
struct latr_withheld {
	u64 generation;
	struct latr_recycler threads[LATR_RECYCLER_SLOTS];
};

int latr_recyclers_watch(void);
void latr_recyclers_unwatch(void);

extern struct latr_symbol *const latr_recycle_flush_symbols[];

#endif /* LATR_RECYCLE_FLUSH_H */
