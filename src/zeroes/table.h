/* SPDX-License-Identifier: GPL-2.0 */
/* The per-CPU tables of retained pages, for the files of this folder. table.c has the rules. */
#ifndef LATR_ZEROES_TABLE_H
#define LATR_ZEROES_TABLE_H

#include <linux/hashtable.h>
#include <linux/workqueue.h>

#include "zeroes/zero_release.h"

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

struct latr_chunk *latr_table_get(struct latr_retained *table, const struct latr_chunk *key);
void latr_table_tidy(struct latr_retained *table, struct latr_zeroes *own);

#endif /* LATR_ZEROES_TABLE_H */
