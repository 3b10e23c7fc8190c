/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_ZERO_IN_PLACE_H
#define LATR_ZERO_IN_PLACE_H

#include "core/mm_record.h"

enum latr_stat latr_zero_in_place(struct latr_mm *record, struct vm_area_struct *vma,
				  unsigned long start, unsigned long end, bool *found);

#endif /* LATR_ZERO_IN_PLACE_H */
