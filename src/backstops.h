/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_BACKSTOPS_H
#define LATR_BACKSTOPS_H

struct latr_mm;

bool latr_stack_may_reach(struct latr_mm *record, unsigned long end);

extern struct latr_symbol *const latr_backstop_symbols[];

#endif /* LATR_BACKSTOPS_H */
