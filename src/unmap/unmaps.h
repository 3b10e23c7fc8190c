/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the unmap mechanism keeps for each process.
 *
 * The mechanism lets a feature, its client, put off the flush of a munmap(). It has five
 * jobs, each in a file of this folder:
 *
 *  - mark.c recognises a munmap() that may be deferred, and hands its flush to a client;
 *  - quarantine.c remembers the addresses that other CPUs may still translate;
 *  - backstops.c flushes before any of those addresses is mapped again;
 *  - steering.c has mmap() pick other addresses, so that the backstops seldom must;
 *  - barrier.c flushes when the program asks for that with membarrier().
 */
#ifndef LATR_UNMAPS_H
#define LATR_UNMAPS_H

#include "compat/tlb/gather.h"
#include "core/mm_record.h"
#include "unmap/gaps.h"
#include "unmap/quarantine.h"

/**
 * struct latr_mark - the munmap() in progress, whose flush a client may defer
 * @client: that client
 * @gather: what the kernel would free after the flush
 * @start: the first address that was unmapped
 * @end: the first address after them
 * @mapping: the file whose pages are among them, or NULL
 * @cost: the memory that deferring would hold
 * @armed: set just before the last flush. Any earlier one stays real
 * @fallback: why not to defer after all, or LATR_GO_AHEAD
 * @generation: the client's answer: that of the flush that it has deferred, or 0
 *
 * A process has at most one, because each starts under the mmap write lock and keeps at
 * least the read lock to its end. It is in use while the record's @deferring is set.
 */
struct latr_mark {
	const struct latr_unmap_client *client;
	struct mmu_gather *gather;
	unsigned long start, end;
	const struct address_space *mapping;
	struct latr_cost cost;
	bool armed;
	enum latr_stat fallback;
	u64 generation;
};

/**
 * struct latr_spare - an empty PTE table that munmap() has detached; see spare_table.c
 * @taken: the table of the munmap() in progress, which alone uses this field
 * @lock: protects the rest, except that anybody may take @table with xchg()
 * @table: the table of an earlier munmap(), or NULL
 * @block: the first address that @table covered
 * @generation: that of the flush which detached @table
 * @proven: no CPU can reach a table detached up to this generation
 */
struct latr_spare {
	struct page *taken;
	raw_spinlock_t lock;
	struct page *table;
	unsigned long block;
	u64 generation, proven;
};

/**
 * struct latr_unmaps - the mechanism's share of a process's record
 * @share: as in every share
 * @mark: see &struct latr_mark
 * @quarantine: addresses that other CPUs may still translate
 * @deferred: the generation of the last unmap that was deferred. Readers need no lock
 * @withheld: the generation of the last unmap whose client did not raise the mm's. Only a
 *	flush of every address covers that one. Under the mmap lock
 * @fence: no unmap that ends at or below this address comes within reach of a stack
 * @stack_pages: the size of all stacks when @fence was set
 * @spare: see &struct latr_spare
 * @gaps: what steering may have cost the process
 */
struct latr_unmaps {
	struct latr_share share;
	struct latr_mark mark;
	struct latr_quarantine quarantine;
	u64 deferred, withheld;
	unsigned long fence, stack_pages;
	struct latr_spare spare;
	struct latr_gaps gaps;
};

extern struct latr_part latr_unmap_part;
extern struct latr_share_kind latr_unmaps_kind;

static __always_inline struct latr_unmaps *latr_unmaps_of(const struct mm_struct *mm)
{
	return latr_share_find(mm, &latr_unmaps_kind);
}

/* The current process's, if the current task is inside a marked munmap(). */
static __always_inline struct latr_unmaps *latr_unmaps_marked(void)
{
	return latr_share_of(latr_mm_deferring(), &latr_unmaps_kind);
}

/* That of @mm, if it may have addresses in quarantine. */
static __always_inline struct latr_unmaps *latr_unmaps_quarantined(const struct mm_struct *mm)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(mm);

	return unmaps && !latr_quarantine_empty(&unmaps->quarantine) ? unmaps : NULL;
}

#endif /* LATR_UNMAPS_H */
