// SPDX-License-Identifier: GPL-2.0
/* The lookup behind latr_vacant(). */
#include "base/latr.h"

#include "unmap/vacancy.h"

/* A page above @top must be free too, for the gap that a shadow stack keeps. */
bool latr_vacancy_look(struct latr_vacancy *vacancy, unsigned long start, unsigned long top)
{
	MA_STATE(place, &current->mm->mm_mt, start, start);
	const struct vm_area_struct *next;

	if (mas_walk(&place))
		return false;
	vacancy->start = place.index;
	next = mas_find(&place, ULONG_MAX);
	return next && next->vm_start > top && !(next->vm_flags & VM_GROWSDOWN);
}
