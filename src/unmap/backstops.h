/* SPDX-License-Identifier: GPL-2.0 */
/* What a munmap() must ask of the backstops. backstops.c defines the term. */
#ifndef LATR_BACKSTOPS_H
#define LATR_BACKSTOPS_H

#include "unmap/unmaps.h"

bool latr_stack_is_near(struct latr_unmaps *unmaps, unsigned long end);

/*
 * An unmap that ends at @end may put its own addresses, or those of an earlier one, within
 * reach of a stack. If so, flush, and return true: this unmap must not be deferred.
 */
static inline bool latr_stack_may_reach(struct latr_unmaps *unmaps, unsigned long end)
{
	/* A new or grown stack changes the count. Taking the fence's VMA away ends above the fence. */
	if (likely(end <= unmaps->fence && unmaps->share.mm->stack_vm == unmaps->stack_pages))
		return false;
	return latr_stack_is_near(unmaps, end);
}

#endif /* LATR_BACKSTOPS_H */
