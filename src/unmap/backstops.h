/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_BACKSTOPS_H
#define LATR_BACKSTOPS_H

#include "core/mm_record.h"

bool latr_stack_is_next(struct latr_mm *record, unsigned long end);

/*
 * Any unmap that ends at @end may also leave a stack next to the quarantine.
 * If so, flush, and return true: this unmap must not be deferred.
 */
static inline bool latr_stack_may_reach(struct latr_mm *record, unsigned long end)
{
	/* A new stack changes the count. Taking a stack or the fence away ends above the fence. */
	if (likely(end <= record->fence && record->mm->stack_vm == record->stack_pages))
		return false;
	return latr_stack_is_next(record, end);
}

extern struct latr_symbol *const latr_backstop_symbols[];

#endif /* LATR_BACKSTOPS_H */
