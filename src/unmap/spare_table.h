/* SPDX-License-Identifier: GPL-2.0 */
/* spare_table.c defines the term. */
#ifndef LATR_SPARE_TABLE_H
#define LATR_SPARE_TABLE_H

#include "unmap/unmaps.h"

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

void latr_spare_keep(struct latr_unmaps *unmaps);
void latr_spare_install(struct latr_unmaps *unmaps, unsigned long address);
bool latr_tables_proven(struct latr_unmaps *unmaps, u64 generation);
void latr_spare_prove(struct latr_unmaps *unmaps, u64 generation);

#endif /* LATR_SPARE_TABLE_H */
