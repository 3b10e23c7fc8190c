/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_RETAINED_H
#define LATR_RETAINED_H

#include "core/mm_record.h"
#include "base/stats.h"

/**
 * struct latr_claim - room in one CPU's table for pages that are about to be zeroed
 * @table: that table, which is locked
 * @chunk: their chunk
 * @added: the bits of @chunk that this claim has set and paid for
 */
struct latr_claim {
	struct latr_retained *table;
	struct latr_chunk *chunk;
	unsigned long added;
};

/* The most that one CPU may retain. munmap() keeps the other half of the budget. */
#define latr_retained_limit()	(latr_budget() / 2)

void latr_retained_init(void);
int latr_retained_start(void);
void latr_retained_stop(void);

enum latr_stat latr_claim_begin(struct latr_claim *claim, struct latr_mm *record,
				struct anon_vma *anon_vma, pgoff_t index, unsigned long pages);
void latr_claim_end(struct latr_claim *claim, unsigned long zeroed);

void latr_retained_release_mm(const struct mm_struct *mm);
bool latr_retained_release_all(bool wait);

#endif /* LATR_RETAINED_H */
