// SPDX-License-Identifier: GPL-2.0
/* The self-test of parking: a touch of a parked page must pass the hook that keeps it in place. */
#include "base/latr.h"

#include "compat/mm/page_table.h"
#include "compat/mm/parking.h"
#include "compat/tlb/tlb.h"
#include "core/selftest.h"
#include "park/unpark.h"

static bool park_by_hand(unsigned long address)
{
	struct page_vma_mapped_walk walk = { .address = address };
	struct latr_leaf leaf;
	bool parked = false;

	mmap_read_lock(current->mm);
	walk.vma = vma_lookup(current->mm, address);
	if (latr_leaf_lock(&leaf, current->mm, address)) {
		walk.pte = latr_leaf_pte(&leaf, address);
		parked = pte_flags(ptep_get(walk.pte)) & _PAGE_PRESENT;
		if (parked) {
			latr_pte_toggle(&walk);
			latr_tlb_flush_mm(current->mm);
		}
		latr_leaf_unlock(&leaf);
	}
	mmap_read_unlock(current->mm);
	return latr_try(parked);
}

static bool touch_is_seen(void *unused, unsigned long area)
{
	return latr_try_map(area, LATR_PRIVATE) && latr_try_touch(area) && park_by_hand(area) &&
	       latr_enters(hint, latr_try_touch(area));
}

const struct latr_check latr_park_checks[] = { { "a NUMA hinting fault", touch_is_seen }, {} };
