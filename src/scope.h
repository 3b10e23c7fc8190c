/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_SCOPE_H
#define LATR_SCOPE_H

#include <linux/mm_types.h>

/* Whether latr may begin lazy work for @mm. Never sleeps. */
static inline bool latr_in_scope(struct mm_struct *mm)
{
	return true;
}

#endif /* LATR_SCOPE_H */
