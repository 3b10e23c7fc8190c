// SPDX-License-Identifier: GPL-2.0
/*
 * Make mmap() pick addresses outside the quarantine. This is only there for
 * speed: the backstops keep stale translations from doing harm.
 */
#include "base/latr.h"

#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "unmap/steering.h"

struct latr_symbol latr_symbol(sysctl_max_map_count) = { .name = "sysctl_max_map_count" };

LATR_ORIGINAL(vm_unmapped_area, unsigned long, struct vm_unmapped_area_info *);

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
static __always_inline bool top_is_free(struct latr_mm *record,
					const struct vm_unmapped_area_info *search, unsigned long top)
{
	unsigned long start = top - search->length;

	return !search->align_mask && !latr_start_gap(search) && start >= SZ_1G &&
	       latr_vacant(&record->vacancy, start, top);
}

/* Whether the answer lies right at the end of what is known to be clear. */
static bool next_is_clear(struct latr_mm *record, const struct vm_unmapped_area_info *info)
{
	const struct latr_quarantine *quarantine = &record->quarantine;
	unsigned long top = quarantine->clear.end;

	return (info->flags & VM_UNMAPPED_AREA_TOPDOWN) &&
	       quarantine->clear_limit == info->high_limit &&
	       max(quarantine->clear.start, info->low_limit) + info->length <= top &&
	       !latr_quarantine_may_expire(quarantine) && top_is_free(record, info, top);
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static unsigned long search_around(struct latr_mm *record, const struct vm_unmapped_area_info *info)
{
	struct latr_quarantine *quarantine = &record->quarantine;
	bool down = info->flags & VM_UNMAPPED_AREA_TOPDOWN;
	struct vm_unmapped_area_info search = *info;
	bool resumed = down && resume_search(quarantine, &search);

	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		unsigned long start = search.high_limit - search.length;
		const struct latr_range *range;

		latr_vacancy_forget(&record->vacancy);
		if (!resumed || !top_is_free(record, &search, search.high_limit))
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

static noinline unsigned long search(struct latr_mm *record, struct vm_unmapped_area_info *info)
{
	unsigned long start = -ENOMEM;

	latr_quarantine_expire(&record->quarantine);
	if (!latr_quarantine_empty(&record->quarantine))
		start = search_around(record, info);
	latr_vacancy_forget(&record->vacancy);
	/* With no room elsewhere, give the kernel's answer. The backstop will flush. */
	if (IS_ERR_VALUE(start))
		return latr_original(vm_unmapped_area)(info);
	if (!record->selftest)
		latr_count(LATR_STEERED);
	return start;
}

static unsigned long steer(struct vm_unmapped_area_info *info)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	unsigned long start;

	if (likely(next_is_clear(record, info))) {
		start = record->quarantine.clear.end - info->length;
		latr_count_many(LATR_STEERED, !record->selftest);
	} else {
		start = search(record, info);
	}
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
