/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The scope is the set of processes that latr has been switched on for. A feature
 * asks here before it begins work for an address space, and leaves the call to the
 * kernel if the answer is no. scope_rules.h says how that set is described.
 */
#ifndef LATR_SCOPE_H
#define LATR_SCOPE_H

#include <linux/mm_types.h>

/* Every process is included and none is excluded. */
extern bool latr_scope_is_everyone;

struct latr_feature;

bool latr_scope_match(struct mm_struct *mm);

/* For an opt-in feature: whether someone has asked for it for @mm, and not only for others. */
bool latr_opted_in(const struct latr_feature *feature, struct mm_struct *mm);

/*
 * Whether latr may begin lazy work for @mm. Never sleeps, and takes no lock.
 * The answer can change at any time, so nothing that finishes such work may ask.
 */
static inline bool latr_in_scope(struct mm_struct *mm)
{
	return likely(READ_ONCE(latr_scope_is_everyone)) || latr_scope_match(mm);
}

#endif /* LATR_SCOPE_H */
