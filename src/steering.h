/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_STEERING_H
#define LATR_STEERING_H

bool latr_short_of_mappings(const struct mm_struct *mm);

extern struct latr_symbol *const latr_steering_symbols[];

#endif /* LATR_STEERING_H */
