// SPDX-License-Identifier: GPL-2.0
/*
 * Keep quarantined addresses from getting new translations.
 *
 * Steering makes the kernel pick other addresses, and is only there for speed.
 * Safety rests on the backstops: whatever creates or grows a VMA over the
 * quarantine flushes first. All of them run under the mmap write lock, which
 * keeps out the next munmap() until the VMA is in place.
 */
#include "latr.h"

#include "address_hooks.h"
#include "compat/tlb.h"
#include "hook.h"
#include "mm_record.h"
#include "trace.h"

/* The record of @mm, if that may have addresses in quarantine. */
static __always_inline struct latr_mm *quarantined(struct mm_struct *mm)
{
	struct latr_mm *record = latr_mm_find(mm);

	return record && !latr_quarantine_empty(&record->quarantine) ? record : NULL;
}

static void backstop(struct latr_mm *record, unsigned long start, unsigned long end)
{
	struct latr_quarantine *quarantine = &record->quarantine;

	if (start >= end || !latr_quarantine_find(quarantine, start, end))
		return;
	latr_quarantine_expire(quarantine);
	if (!latr_quarantine_find(quarantine, start, end))
		return;

	latr_tlb_flush_mm(record->mm);
	latr_quarantine_clear(quarantine);
	if (!record->selftest) {
		latr_count(LATR_FORCED_BACKSTOP);
		trace_latr_force(LATR_FORCED_BACKSTOP);
	}
}

/*
 * A stack grows when a touch below it faults, and a stale translation would
 * hide that touch. So no address may be in quarantine while the next VMA above
 * it is a stack: a new stack claims everything below it.
 */
static void backstop_vma(struct latr_mm *record, unsigned long start, unsigned long length,
			 unsigned long flags)
{
	bool stack = (flags & VM_GROWSDOWN) && latr_guard(STACK_REACH);

	backstop(record, stack ? 0 : start, start + length);
}

/*
 * Any unmap that ends at @end may also leave a stack next to the quarantine.
 * If so, flush, and return true: this unmap must not be deferred.
 */
bool latr_stack_may_reach(struct latr_mm *record, unsigned long end)
{
	struct vm_area_struct *next = find_vma(record->mm, end);

	if (!next || !(next->vm_flags & VM_GROWSDOWN) || !latr_guard(STACK_REACH))
		return false;
	backstop(record, 0, end);
	return true;
}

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

LATR_ORIGINAL(mmap_region, unsigned long, struct file *, unsigned long, unsigned long,
	      unsigned long, unsigned long, struct list_head *);

static unsigned long map_with_spare_table(struct file *file, unsigned long start,
					  unsigned long length, unsigned long flags,
					  unsigned long offset, struct list_head *events)
{
	unsigned long result = latr_original(mmap_region)(file, start, length, flags, offset, events);

	if (result == start)
		latr_spare_install(latr_mm_find(current->mm), start);
	latr_wrapper_done();
	return result;
}

/* The backstop of mmap() and shmat(). Only a spare table needs the wrapper. */
static bool before_mmap(struct ftrace_regs *regs)
{
	struct latr_mm *record = quarantined(current->mm);

	if (!record)
		return false;
	if (latr_guard(MMAP))
		backstop_vma(record, latr_arg(regs, 1), latr_arg(regs, 2), latr_arg(regs, 3));
	return latr_spare_fits(&record->spare, latr_arg(regs, 1), latr_arg(regs, 2));
}

LATR_WRAPPER(mmap_region, before_mmap, map_with_spare_table);

static void before_brk(struct ftrace_regs *regs)
{
	struct latr_mm *record = quarantined(current->mm);

	if (record && latr_guard(BRK))
		backstop_vma(record, latr_arg(regs, 2), latr_arg(regs, 3), 0);
}

LATR_OBSERVER(brk, "do_brk_flags", before_brk);

static void before_mremap_move(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = *(struct vm_area_struct **)latr_arg(regs, 0);
	struct latr_mm *record = quarantined(vma->vm_mm);

	if (record && latr_guard(MREMAP_MOVE))
		backstop_vma(record, latr_arg(regs, 1), latr_arg(regs, 2), vma->vm_flags);
}

LATR_OBSERVER(mremap_move, "copy_vma", before_mremap_move);

static void before_mremap_growth(struct ftrace_regs *regs)
{
	struct latr_mm *record = quarantined(current->mm);
	unsigned long start, end;

	if (record && latr_guard(MREMAP_GROW)) {
		latr_mremap_growth(regs, &start, &end);
		backstop(record, start, end);
	}
}

LATR_OBSERVER(mremap_grow, LATR_MREMAP_GROW_FUNCTION, before_mremap_growth);

/* The second line behind latr_stack_may_reach(). A debugger can grow another mm's stack. */
static void before_stack_growth(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)latr_arg(regs, 0);
	struct latr_mm *record = quarantined(vma->vm_mm);

	if (record && latr_guard(STACK_GROW))
		backstop(record, latr_arg(regs, 1) & PAGE_MASK, vma->vm_start);
}

LATR_OBSERVER(stack_growth, "expand_downwards", before_stack_growth);

/* The kernel's own mappings, such as the vDSO and the area for uprobes. */
static void before_special_mapping(struct ftrace_regs *regs)
{
	struct latr_mm *record = quarantined((struct mm_struct *)latr_arg(regs, 0));
	struct vm_area_struct *vma = (struct vm_area_struct *)latr_arg(regs, 1);

	if (record && latr_guard(SPECIAL))
		backstop_vma(record, vma->vm_start, vma->vm_end - vma->vm_start, vma->vm_flags);
}

LATR_OBSERVER(special_mapping, "insert_vm_struct", before_special_mapping);

LATR_ORIGINAL(vm_unmapped_area, unsigned long, struct vm_unmapped_area_info *);

/*
 * Carry on just below the last answer, so that one search is enough and
 * mappings stay close together. Each expiry wraps around to the top.
 */
static void resume_search(struct latr_quarantine *quarantine, struct vm_unmapped_area_info *search)
{
	const struct latr_range *range;

	if (!quarantine->cursor || quarantine->cursor_limit != search->high_limit)
		return;
	search->high_limit = quarantine->cursor;
	while ((range = latr_quarantine_find(quarantine, search->high_limit - 1, search->high_limit)))
		search->high_limit = range->start;
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static unsigned long search_around(struct latr_quarantine *quarantine,
				   const struct vm_unmapped_area_info *info)
{
	bool down = info->flags & VM_UNMAPPED_AREA_TOPDOWN;
	struct vm_unmapped_area_info search = *info;

	if (down)
		resume_search(quarantine, &search);
	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		unsigned long start = latr_original(vm_unmapped_area)(&search);
		const struct latr_range *range;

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
	return quarantined(current->mm) && latr_guard(STEER);
}

LATR_WRAPPER(vm_unmapped_area, needs_steering, steer);

struct latr_symbol *const latr_address_symbols[] = {
	&latr_hook(mmap_region),
	&latr_hook(brk),
	&latr_hook(mremap_move),
	&latr_hook(mremap_grow),
	&latr_hook(stack_growth),
	&latr_hook(special_mapping),
	&latr_hook(vm_unmapped_area),
	&latr_symbol(sysctl_max_map_count),
	NULL
};
