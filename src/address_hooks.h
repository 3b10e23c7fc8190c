/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_ADDRESS_HOOKS_H
#define LATR_ADDRESS_HOOKS_H

struct latr_mm;

bool latr_short_of_mappings(const struct mm_struct *mm);
bool latr_stack_may_reach(struct latr_mm *record, unsigned long end);

extern struct latr_symbol *const latr_address_symbols[];

#endif /* LATR_ADDRESS_HOOKS_H */
