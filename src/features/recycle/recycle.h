/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the recycle feature share. recycle.c has the overview. */
#ifndef LATR_RECYCLE_H
#define LATR_RECYCLE_H

#include "core/drain.h"
#include "core/policy.h"
#include "unmap/unmaps.h"

#define LATR_RECYCLER_SLOTS 32

/**
 * struct latr_recycler - what the threads with one hash must flush when they change CPU
 * @owner: the last of them to recycle and its CPU, or 0 once @generation covers that too
 * @generation: a CPU that has reached it translates nothing that the others have recycled
 */
struct latr_recycler {
	u64 owner;
	atomic64_t generation;
};

/**
 * struct latr_recycling - the feature's share of a process's record
 * @share: as in every share
 * @held: the pages of the munmap() in progress, on their way to a bin
 * @frees_tables: whether that call detached page tables
 * @withheld: the generation of its last recycled unmap. Under the mmap lock
 * @habit: for its estimate of the CPUs that a flush would interrupt
 * @threads: who has recycled
 */
struct latr_recycling {
	struct latr_share share;
	struct latr_held held;
	bool frees_tables;
	u64 withheld;
	struct latr_habit habit;
	struct latr_recycler threads[LATR_RECYCLER_SLOTS];
};

extern struct latr_share_kind latr_recycling_kind;

static inline struct latr_recycling *latr_recycling_of(const struct latr_mm *record)
{
	return latr_share_of(record, &latr_recycling_kind);
}

/* recycle_bin.c */
int latr_bins_init(void);
void latr_bins_exit(void);
void latr_bin_add(struct latr_unmaps *unmaps);
unsigned long latr_bins_hold(const struct latr_drain *drain);
unsigned long latr_bins_drain(const struct latr_drain *drain);
void latr_bin_show(struct seq_file *out, int cpu);

#endif /* LATR_RECYCLE_H */
