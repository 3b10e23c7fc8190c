// SPDX-License-Identifier: GPL-2.0
/*
 * Make mmap() pick addresses outside the quarantine. This is only there for
 * speed: safety rests on the backstops.
 */
#include "latr.h"

#include "hook.h"
#include "mm_record.h"
#include "steering.h"

LATR_DATA(sysctl_max_map_count);

/*
 * A steered mapping cannot merge with a neighbour across the quarantine, and
 * the gap may stay for good. Stop making gaps long before mmap() could fail.
 */
bool latr_short_of_mappings(const struct mm_struct *mm)
{
	const int *limit = (int *)latr_symbol(sysctl_max_map_count).address;

	return mm->map_count > READ_ONCE(*limit) / 8 && latr_guard(MAP_COUNT);
}

LATR_ORIGINAL(vm_unmapped_area, unsigned long, struct vm_unmapped_area_info *);

/*
 * Carry on just below the last answer, so that one search is enough and
 * mappings stay close together. Each expiry wraps around to the top.
 */
static bool resume_search(struct latr_quarantine *quarantine, struct vm_unmapped_area_info *search)
{
	const struct latr_range *range;

	if (!quarantine->cursor || quarantine->cursor_limit != search->high_limit)
		return false;
	search->high_limit = quarantine->cursor;
	while ((range = latr_quarantine_find(quarantine, search->high_limit - 1, search->high_limit)))
		search->high_limit = range->start;
	return true;
}

/*
 * A resumed search nearly always ends at its very top. One lookup shows that,
 * without a search. Anything with rules of its own is left to the
 * kernel: alignment, guard gaps, and the lowest addresses.
 */
static bool top_is_free(const struct vm_unmapped_area_info *search)
{
	unsigned long start = search->high_limit - search->length;
	const struct vm_area_struct *next;

	if (search->align_mask || latr_start_gap(search) || start < SZ_1G)
		return false;
	next = find_vma(current->mm, start);
	return next && next->vm_start > search->high_limit && !(next->vm_flags & VM_GROWSDOWN);
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static unsigned long search_around(struct latr_quarantine *quarantine,
				   const struct vm_unmapped_area_info *info)
{
	bool down = info->flags & VM_UNMAPPED_AREA_TOPDOWN;
	struct vm_unmapped_area_info search = *info;
	bool resumed = down && resume_search(quarantine, &search);

	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		unsigned long start = search.high_limit - search.length;
		const struct latr_range *range;

		if (!resumed || !top_is_free(&search))
			start = latr_original(vm_unmapped_area)(&search);
		if (IS_ERR_VALUE(start))
			break;
		range = latr_quarantine_find(quarantine, start, start + search.length);
		if (!range) {
			if (down) {
				quarantine->cursor = start + search.length;
				quarantine->cursor_limit = info->high_limit;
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

static unsigned long steer(struct vm_unmapped_area_info *info)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	unsigned long start = -ENOMEM;

	latr_quarantine_expire(&record->quarantine);
	if (!latr_quarantine_empty(&record->quarantine))
		start = search_around(&record->quarantine, info);
	/* With no room elsewhere, give the kernel's answer. The backstop will flush. */
	if (IS_ERR_VALUE(start))
		start = latr_original(vm_unmapped_area)(info);
	else if (!record->selftest)
		latr_count(LATR_STEERED);
	latr_wrapper_done();
	return start;
}

static bool needs_steering(struct ftrace_regs *regs)
{
	return latr_mm_quarantined(current->mm) && latr_guard(STEER);
}

LATR_WRAPPER(vm_unmapped_area, needs_steering, steer, .hot = true);

struct latr_symbol *const latr_steering_symbols[] = {
	&latr_hook(vm_unmapped_area),
	&latr_symbol(sysctl_max_map_count),
	NULL
};
