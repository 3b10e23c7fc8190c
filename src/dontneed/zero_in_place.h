/* SPDX-License-Identifier: GPL-2.0 */
/* How dontneed.c hands the VMAs of a purge to zero_in_place.c. */
#ifndef LATR_ZERO_IN_PLACE_H
#define LATR_ZERO_IN_PLACE_H

#include "zeroes/retained.h"

/**
 * struct latr_purge - one system call, which may have many ranges
 * @zeroes: the process
 * @retention: for MADV_DONTNEED or for MADV_FREE
 * @most_pages: how many resident pages it may have
 * @found: how many it has had so far
 * @outcome: for the policy
 * @found_hole: whether part of a range was not mapped
 */
struct latr_purge {
	struct latr_zeroes *zeroes;
	const struct latr_retention *retention;
	unsigned long most_pages, found;
	struct latr_outcome outcome;
	bool found_hole;
};

enum latr_stat latr_zero_in_place(struct latr_purge *purge, struct vm_area_struct *vma,
				  unsigned long start, unsigned long end);

#endif /* LATR_ZERO_IN_PLACE_H */
