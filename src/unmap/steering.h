/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_STEERING_H
#define LATR_STEERING_H

#include "compat/hooks/symbols.h"

extern struct latr_symbol latr_symbol(sysctl_max_map_count);

/*
 * A steered mapping cannot merge with a neighbour across the quarantine, and
 * the gap may stay for good. Stop making gaps long before mmap() could fail.
 */
static inline bool latr_short_of_mappings(const struct mm_struct *mm)
{
	const unsigned int *limit = (void *)latr_symbol(sysctl_max_map_count).address;

	return mm->map_count > READ_ONCE(*limit) / 8 && latr_guard(MAP_COUNT);
}

extern struct latr_symbol *const latr_steering_symbols[];

#endif /* LATR_STEERING_H */
