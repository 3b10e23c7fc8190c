/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of this folder: the per-CPU tables of retained pages. table.c has their rules. */
#ifndef LATR_ZEROES_TABLE_H
#define LATR_ZEROES_TABLE_H

#include <linux/hashtable.h>
#include <linux/workqueue.h>

#include "compat/page_table.h"
#include "compat/space.h"
#include "core/drain.h"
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

#define LATR_MAX_CHUNKS	256
/* A page is released once it has gone this long without being cleared again. */
#define LATR_PERIOD	(HZ / 4)

/**
 * struct latr_store - the contents of a table
 * @used: which of @chunks are in use. The others have no pages
 * @chunks: they never move, so a release can go on where it was when it dropped the lock
 * @by_index: those in use
 * @batch: for the release that has the lock
 */
struct latr_store {
	DECLARE_BITMAP(used, LATR_MAX_CHUNKS);
	struct latr_chunk chunks[LATR_MAX_CHUNKS];
	DECLARE_HASHTABLE(by_index, 8);
	struct latr_zero_batch batch;
};

/**
 * struct latr_retained - one CPU's table
 * @lock: protects @store
 * @store: NULL while the mechanism is off
 * @ageing: releases what has been retained for long enough
 * @cpu: whose budget pays
 */
struct latr_retained {
	spinlock_t lock;
	struct latr_store *store;
	struct delayed_work ageing;
	int cpu;
};

DECLARE_PER_CPU_ALIGNED(struct latr_retained, latr_tables);

/* Under the table's lock. The body may drop that for a while. */
#define latr_for_each_chunk(chunk, table) \
	for (unsigned int __i = 0; (table)->store && \
	     (__i = find_next_bit((table)->store->used, LATR_MAX_CHUNKS, __i)) < LATR_MAX_CHUNKS && \
	     ((chunk) = &(table)->store->chunks[__i]); __i++)

static inline unsigned long latr_bytes_of(unsigned long pages)
{
	return hweight_long(pages) * PAGE_SIZE;
}

static inline bool latr_mm_retains(const struct mm_struct *mm)
{
	const struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	return zeroes && !cpumask_empty(to_cpumask(zeroes->cpus));
}

/* No page is retained until a thread of the process has surveyed it. A full barrier. */
static inline void latr_survey_again(struct latr_zeroes *zeroes)
{
	atomic_add_return(2, &zeroes->survey_due);
}

static inline bool latr_survey_allows(const struct latr_zeroes *zeroes)
{
	/* Pairs with survey(). */
	return smp_load_acquire(&zeroes->surveyed) == atomic_read(&zeroes->survey_due);
}

static inline bool latr_may_retain_now(const struct latr_zeroes *zeroes)
{
	return latr_survey_allows(zeroes) && !latr_mm_has(zeroes->share.mm, LATR_MM_WATCHED);
}

/* table.c */
int latr_tables_init(void);
int latr_tables_start(void);
void latr_tables_stop(void);
struct latr_chunk *latr_table_get(struct latr_retained *table, const struct latr_chunk *key);
void latr_table_tidy(struct latr_retained *table, struct latr_zeroes *own);
bool latr_index_may_be_retained(pgoff_t index);
bool latr_range_may_be_retained(unsigned long start, unsigned long end);
bool latr_folio_is_retained(struct folio *folio);

/* release.c */
void latr_release_for_room(struct latr_retained *table, struct latr_zeroes *own);
void latr_release_by_age(struct work_struct *work);
void latr_release_process(const struct mm_struct *mm);
unsigned long latr_retained_hold(const struct latr_drain *drain);
unsigned long latr_retained_drain(const struct latr_drain *drain);

/* zero_release.c */
void latr_zero_batch_begin(struct latr_zero_batch *batch, struct anon_vma *locked);
bool latr_zero_batch_has_room(const struct latr_zero_batch *batch, const struct latr_chunk *chunk,
			      unsigned long pages);
bool latr_zero_batch_add(struct latr_zero_batch *batch, struct latr_chunk *chunk,
			 unsigned long pages);
void latr_zero_batch_finish(struct latr_zero_batch *batch);

/* watchers.c */
void latr_watch(struct mm_struct *mm);

/* What the files contribute to latr_zeroes_part. */
extern struct latr_subscriber latr_release_first_subscribers[], latr_watcher_subscribers[];
extern struct latr_symbol *const latr_release_symbols[], *const latr_release_first_symbols[];
extern struct latr_symbol *const latr_watcher_symbols[];

#endif /* LATR_ZEROES_TABLE_H */
