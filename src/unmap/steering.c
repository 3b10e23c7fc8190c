// SPDX-License-Identifier: GPL-2.0
/*
 * Steering makes mmap() pick addresses outside the quarantine.
 *
 * The kernel would hand out the very range that was just unmapped, and a backstop would
 * then have to flush. Steering is only there for speed: the backstops keep stale
 * translations from doing harm, whatever address is picked.
 */
#include "base/latr.h"

#include "compat/mm/vmas.h"
#include "unmap/pieces.h"
#include "unmap/unmaps.h"

LATR_SHARED_COUNTER(steered);
LATR_ORIGINAL(vm_unmapped_area);

/*
 * Carry on just below the last answer, so that one search is enough and
 * mappings stay close together. Each expiry wraps around to the top.
 */
static bool resume_search(struct latr_quarantine *quarantine, struct vm_unmapped_area_info *search)
{
	const struct latr_range *range;

	if (!quarantine->clear.end || quarantine->clear_limit != search->high_limit)
		return false;
	search->high_limit = quarantine->clear.end;
	while ((range = latr_quarantine_find(quarantine, search->high_limit - 1, search->high_limit)))
		search->high_limit = range->start;
	return true;
}

/*
 * A resumed search nearly always ends at its very top. One lookup shows that,
 * without a search. Anything with rules of its own is left to the
 * kernel: alignment, guard gaps, and the lowest addresses.
 */
static __always_inline bool top_is_free(const struct vm_unmapped_area_info *search, unsigned long top)
{
	unsigned long start = top - search->length;

	return !search->align_mask && !latr_start_gap(search) && start >= SZ_1G &&
	       latr_range_is_vacant(current->mm, start, top);
}

/* Whether the answer lies right at the end of what is known to be clear. */
static bool next_is_clear(struct latr_unmaps *unmaps, const struct vm_unmapped_area_info *info)
{
	const struct latr_quarantine *quarantine = &unmaps->quarantine;
	unsigned long top = quarantine->clear.end;

	return (info->flags & VM_UNMAPPED_AREA_TOPDOWN) &&
	       quarantine->clear_limit == info->high_limit &&
	       max(quarantine->clear.start, info->low_limit) + info->length <= top &&
	       !latr_quarantine_may_expire(quarantine) && top_is_free(info, top);
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static unsigned long search_around(struct latr_unmaps *unmaps, const struct vm_unmapped_area_info *info)
{
	struct latr_quarantine *quarantine = &unmaps->quarantine;
	bool down = info->flags & VM_UNMAPPED_AREA_TOPDOWN;
	struct vm_unmapped_area_info search = *info;
	bool resumed = down && resume_search(quarantine, &search);

	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		unsigned long start = search.high_limit - search.length;
		const struct latr_range *range;

		if (!resumed || !top_is_free(&search, search.high_limit))
			start = latr_original(vm_unmapped_area)(&search);
		if (IS_ERR_VALUE(start))
			break;
		range = latr_quarantine_find(quarantine, start, start + search.length);
		if (!range) {
			if (down) {
				latr_quarantine_note_clear(quarantine, start + search.length);
				quarantine->clear_limit = info->high_limit;
			}
			return start;
		}
		if (down)
			search.high_limit = range->start;
		else
			search.low_limit = range->end;
	}
	return -ENOMEM;
}

static noinline unsigned long search(struct latr_unmaps *unmaps, struct vm_unmapped_area_info *info)
{
	latr_quarantine_expire(&unmaps->quarantine);
	return latr_quarantine_empty(&unmaps->quarantine) ? -ENOMEM : search_around(unmaps, info);
}

static unsigned long steer(struct vm_unmapped_area_info *info)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	unsigned long start = -ENOMEM;

	if (likely(latr_gaps_allow_another(&unmaps->gaps)))
		start = likely(next_is_clear(unmaps, info)) ?
			unmaps->quarantine.clear.end - info->length : search(unmaps, info);
	if (IS_ERR_VALUE(start)) {
		/* If the kernel's answer is in quarantine, a backstop will flush. */
		start = latr_original(vm_unmapped_area)(info);
	} else {
		unmaps->gaps.answer = (struct latr_range){ start, start + info->length };
		latr_counter_add(&latr_steered, 1);
	}
	latr_wrapper_done();
	return start;
}

static bool needs_steering(struct ftrace_regs *regs)
{
	/* In a 32-bit address space, one gap can leave no room for a large mapping. */
	return latr_unmaps_quarantined(current->mm) && latr_guard(STEER) &&
	       (latr_arg(regs, vm_unmapped_area, info)->high_limit > SZ_4G || !latr_guard(SMALL_SPACE));
}

LATR_WRAPPER(vm_unmapped_area, needs_steering, steer, .hot = true);

struct latr_symbol *const latr_steering_symbols[] = { &latr_hook(vm_unmapped_area), NULL };
