/* SPDX-License-Identifier: GPL-2.0 */
/* How release.c hands chunks to zero_release.c. */
#ifndef LATR_ZERO_RELEASE_H
#define LATR_ZERO_RELEASE_H

#include "compat/mm/page_table.h"
#include "zeroes/retained.h"

#define LATR_BATCH_PAGES	512
#define LATR_BATCH_RMAPS	12

/**
 * struct latr_chunk - the retained pages among 64 neighbours
 * @zeroes: their process, whose exit drops the chunk
 * @retention: why they are retained
 * @anon_vma: their reverse map, with a reference
 * @memcg: the cgroup that pays for them, with a reference; or NULL
 * @node: in its table's hash
 * @index: the page offset of bit 0, which is also its address in pages
 * @pages: those that are retained
 * @fresh: those that were cleared in the current period
 * @nodes: the latr_node_bit() of each node that they came from
 * @busy: those that the last release could not judge
 * @moving: whether any of those was in migration
 * @strikes: grows while releases find some busy, until we give up on them
 * @outcome: what the release in progress has found
 */
struct latr_chunk {
	struct latr_zeroes *zeroes;
	const struct latr_retention *retention;
	struct anon_vma *anon_vma;
	struct mem_cgroup *memcg;
	struct hlist_node node;
	pgoff_t index;
	unsigned long pages, fresh, nodes, busy;
	bool moving;
	unsigned int strikes;
	struct latr_outcome outcome;
};

#define latr_node_bit(node)	BIT((node) % BITS_PER_LONG)

/* A PTE that has been taken away, and waits for its verdict. */
struct latr_taken {
	struct latr_chunk *chunk;
	struct vm_area_struct *vma;
	unsigned long address;
	pte_t *pte;
	pte_t value;
};

/* The PTEs that share one flush, and the locks that are held for them. @lent is the caller's. */
struct latr_zero_batch {
	struct mm_struct *mm;
	unsigned int nr_taken, nr_rmaps;
	struct latr_taken taken[LATR_BATCH_PAGES];
	struct latr_leaf_locks leaves;
	struct rw_semaphore *lent, *rmaps[LATR_BATCH_RMAPS];
};

void latr_zero_batch_begin(struct latr_zero_batch *batch, struct anon_vma *locked);
bool latr_zero_batch_has_room(const struct latr_zero_batch *batch, const struct latr_chunk *chunk,
			      unsigned long pages);
bool latr_zero_batch_add(struct latr_zero_batch *batch, struct latr_chunk *chunk,
			 unsigned long pages);
void latr_zero_batch_finish(struct latr_zero_batch *batch);

#endif /* LATR_ZERO_RELEASE_H */
