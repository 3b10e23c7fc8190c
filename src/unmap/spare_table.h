/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_SPARE_TABLE_H
#define LATR_SPARE_TABLE_H

#include <linux/mm.h>
#include <linux/spinlock.h>

struct latr_mm;

/**
 * struct latr_spare - an empty PTE table that munmap() has detached
 * @taken: the table of the munmap() in progress, which alone uses this field
 * @lock: protects the rest, except that anybody may take @table with xchg()
 * @table: the table of an earlier munmap(), or NULL
 * @block: the first address that @table covered
 * @generation: that of the state which detached @table
 * @proven: no CPU can reach a table detached up to this generation
 */
struct latr_spare {
	struct page *taken;
	raw_spinlock_t lock;
	struct page *table;
	unsigned long block;
	u64 generation, proven;
};

/* Whether one PTE table covers the range. A huge page fills a block, so is ruled out. */
static inline bool latr_inside_block(unsigned long start, unsigned long length)
{
	return length < PMD_SIZE && !((start ^ (start + length - 1)) & PMD_MASK);
}

static inline bool latr_spare_fits(const struct latr_spare *spare, unsigned long start,
				   unsigned long length)
{
	return READ_ONCE(spare->table) && spare->block == (start & PMD_MASK) &&
	       latr_inside_block(start, length);
}

void latr_spare_keep(struct latr_mm *record);
void latr_spare_install(struct latr_mm *record, unsigned long address);
bool latr_tables_proven(struct latr_mm *record, u64 generation);
void latr_spare_prove(struct latr_mm *record, u64 generation);

extern struct latr_symbol *const latr_spare_symbols[];

#endif /* LATR_SPARE_TABLE_H */
