/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_ZERO_RELEASE_H
#define LATR_ZERO_RELEASE_H

#include <linux/mm_types.h>

#define LATR_CHUNK_PAGES	BITS_PER_LONG
#define LATR_BATCH_PAGES	512
/* Together these stay under the 48 locks that lockdep can follow. */
#define LATR_BATCH_TABLES	24
#define LATR_BATCH_RMAPS	12

/**
 * struct latr_chunk - retained pages among 64 neighbours, named as the reverse map names them
 * @mm: their process; only ever compared, as it may be gone
 * @anon_vma: their reverse map, with a reference
 * @index: the page offset of bit 0, which mremap() does not change
 * @pages: those that are retained
 * @fresh: those that were purged in the current period
 * @busy: those that the last release could not judge
 * @moving: whether any of those was in migration
 * @strikes: grows while releases find some busy, until we give up on them
 */
struct latr_chunk {
	const struct mm_struct *mm;
	struct anon_vma *anon_vma;
	pgoff_t index;
	unsigned long pages, fresh, busy;
	bool moving;
	unsigned int strikes;
};

/* A PTE that has been taken away, and waits for its verdict. */
struct latr_taken {
	struct latr_chunk *chunk;
	struct vm_area_struct *vma;
	unsigned long address;
	pte_t *pte;
	pte_t value;
};

/* The PTEs that share one flush, and the locks that are held for them. Starts zeroed. */
struct latr_zero_batch {
	struct mm_struct *mm;
	unsigned int nr_taken, nr_tables, nr_rmaps;
	struct latr_taken taken[LATR_BATCH_PAGES];
	spinlock_t *tables[LATR_BATCH_TABLES];
	struct rw_semaphore *rmaps[LATR_BATCH_RMAPS];
};

void latr_zero_batch_add(struct latr_zero_batch *batch, struct latr_chunk *chunk,
			 unsigned long pages);
void latr_zero_batch_finish(struct latr_zero_batch *batch);

#endif /* LATR_ZERO_RELEASE_H */
