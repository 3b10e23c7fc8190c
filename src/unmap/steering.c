// SPDX-License-Identifier: GPL-2.0
/*
 * Steering makes mmap() pick addresses outside the quarantine.
 *
 * The kernel would hand out the very range that was just unmapped, and a backstop would
 * then have to flush. Steering is only there for speed: the backstops keep stale
 * translations from doing harm, whatever address is picked.
 */
#include "base/latr.h"

#include "compat/compat.h"
#include "compat/space.h"
#include "unmap/unmaps.h"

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
static __always_inline bool take_top(struct latr_answer *answer,
				     const struct vm_unmapped_area_info *search, unsigned long top)
{
	unsigned long start = top - search->length;

	if (search->align_mask || latr_start_gap(search) || start < SZ_1G)
		return false;
	*answer = (struct latr_answer){ start, top, latr_vacant_until(current->mm, start, top) };
	return answer->neighbour;
}

/* The answer, if that lies right at the end of what is known to be clear. */
static bool take_next(struct latr_answer *answer, const struct latr_quarantine *quarantine,
		      const struct vm_unmapped_area_info *info)
{
	unsigned long top = quarantine->clear.end;

	return quarantine->clear_limit == info->high_limit &&
	       max(quarantine->clear.start, info->low_limit) + info->length <= top &&
	       !latr_quarantine_may_expire(quarantine) && take_top(answer, info, top);
}

/* Let the kernel make @search in place of its own. */
static bool ask_kernel(struct latr_answer *answer, struct latr_area_search *call,
		       struct vm_unmapped_area_info *search)
{
	struct vm_unmapped_area_info *own = call->info;
	struct vm_area_struct *above;
	unsigned long start;

	call->info = search;
	start = latr_proceed(area_search, call);
	call->info = own;
	if (IS_ERR_VALUE(start))
		return false;
	above = find_vma(current->mm, start);
	*answer = (struct latr_answer){ start, start + search->length, above ? above->vm_start : 0 };
	return true;
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static noinline bool search_around(struct latr_answer *answer, struct latr_quarantine *quarantine,
				   struct latr_area_search *call)
{
	const struct vm_unmapped_area_info *info = call->info;
	struct vm_unmapped_area_info search = *info;
	bool resumed;

	latr_quarantine_expire(quarantine);
	if (latr_quarantine_empty(quarantine))
		return false;
	resumed = resume_search(quarantine, &search);
	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		const struct latr_range *range;

		if (!(resumed && take_top(answer, &search, search.high_limit)) &&
		    !ask_kernel(answer, call, &search))
			break;
		range = latr_quarantine_find(quarantine, answer->start, answer->end);
		if (!range) {
			latr_quarantine_note_clear(quarantine, answer->end);
			quarantine->clear_limit = info->high_limit;
			return true;
		}
		search.high_limit = range->start;
	}
	return false;
}

static unsigned long steer(struct latr_area_search *call)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	struct latr_answer answer LATR_UNINITIALIZED;

	if (likely(latr_gaps_allow_another(&unmaps->gaps)) &&
	    (likely(take_next(&answer, &unmaps->quarantine, call->info)) ||
	     search_around(&answer, &unmaps->quarantine, call))) {
		latr_gaps_note_answer(&unmaps->gaps, answer);
		latr_count(LATR_STEERED);
		return answer.start;
	}
	/* If the kernel's answer is in quarantine, a backstop will flush. */
	return latr_proceed(area_search, call);
}

/*
 * In a 32-bit address space, one gap can leave no room for a large mapping. In the legacy layout,
 * which grows upwards, the gaps would lie where gaps.c does not look.
 */
static bool needs_steering(const struct latr_area_search *call)
{
	const struct vm_unmapped_area_info *info = call->info;

	return latr_unmaps_quarantined(current->mm) && latr_guard(STEER) &&
	       (info->flags & VM_UNMAPPED_AREA_TOPDOWN) &&
	       (info->high_limit > SZ_4G || !latr_guard(SMALL_SPACE));
}

struct latr_subscriber latr_steering_subscribers[] = { LATR_HANDLE(area_search, needs_steering, steer), {} };
