// SPDX-License-Identifier: GPL-2.0
/*
 * Keep quarantined addresses from getting new translations.
 *
 * Whatever creates or grows a VMA over the quarantine flushes first. Each of
 * these backstops runs under the mmap write lock, which keeps out the next
 * munmap() until the VMA is in place.
 */
#include "base/latr.h"

#include "unmap/backstops.h"
#include "compat/tlb/tlb.h"
#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "recycle/recycle.h"

static noinline void backstop(struct latr_mm *record, unsigned long start, unsigned long end)
{
	struct latr_quarantine *quarantine = &record->quarantine;
	unsigned int ipis;

	latr_vacancy_note_mapping(&record->vacancy, start);
	if (start >= end || !latr_quarantine_find(quarantine, start, end))
		return;
	latr_quarantine_expire(quarantine);
	if (!latr_quarantine_find(quarantine, start, end))
		return;

	ipis = latr_tlb_flush_mm(record->mm);
	latr_quarantine_clear(quarantine);
	if (!record->selftest)
		latr_count_force(LATR_FORCED_BACKSTOP, ipis);
}

/*
 * A stack grows when a touch below it faults, and a stale translation would
 * hide that touch. So no address may be in quarantine while the next VMA above
 * it is a stack: a new stack claims everything below it.
 */
static __always_inline void backstop_vma(struct latr_mm *record, unsigned long start,
					 unsigned long length, unsigned long flags)
{
	if (unlikely(flags & VM_GROWSDOWN) && latr_guard(STACK_REACH))
		backstop(record, 0, start + length);
	else if (unlikely(!latr_quarantine_is_clear(&record->quarantine, start, start + length)))
		backstop(record, start, start + length);
	else
		latr_vacancy_note_mapping(&record->vacancy, start);
}

/* Make @vma the fence, if the process has one stack and that lies above it. */
static void set_fence(struct latr_mm *record, const struct vm_area_struct *vma)
{
	struct mm_struct *mm = record->mm;
	struct vm_area_struct *stack = find_vma(mm, mm->start_stack);

	if (stack && (stack->vm_flags & VM_GROWSDOWN) && vma_pages(stack) == mm->stack_vm &&
	    stack->vm_start > vma->vm_start) {
		record->fence = vma->vm_start;
		record->stack_pages = mm->stack_vm;
	}
}

/* For latr_stack_may_reach(), when the fence does not settle it. */
bool latr_stack_is_next(struct latr_mm *record, unsigned long end)
{
	struct vm_area_struct *next;

	record->fence = 0;

	next = find_vma(record->mm, end);
	if (!next || !latr_guard(STACK_REACH))
		return false;
	if (!(next->vm_flags & VM_GROWSDOWN)) {
		set_fence(record, next);
		return false;
	}
	backstop(record, 0, end);
	return true;
}

LATR_ORIGINAL(mmap_region, unsigned long, struct file *, unsigned long, unsigned long,
	      unsigned long, unsigned long, struct list_head *);

static unsigned long map_region(struct file *file, unsigned long start, unsigned long length,
				unsigned long flags, unsigned long offset, struct list_head *events)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	unsigned long result;

	if (latr_recycle_requested(file))
		flags |= LATR_VM_RECYCLE;
	result = latr_original(mmap_region)(file, start, length, flags, offset, events);
	if (result == start && record && latr_spare_fits(&record->spare, start, length))
		latr_spare_install(record, start);
	latr_wrapper_done();
	return result;
}

/* The backstop of mmap() and shmat(). Only a spare table and MAP_FPR need the wrapper. */
static bool before_mmap(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_quarantined(current->mm);

	if (record && latr_guard(MMAP))
		backstop_vma(record, latr_arg(regs, 1), latr_arg(regs, 2), latr_arg(regs, 3));
	return (record && latr_spare_fits(&record->spare, latr_arg(regs, 1), latr_arg(regs, 2))) ||
	       latr_recycle_requested((struct file *)latr_arg(regs, 0));
}

LATR_WRAPPER(mmap_region, before_mmap, map_region, .hot = true);

static void before_brk(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_quarantined(current->mm);

	if (record && latr_guard(BRK))
		backstop_vma(record, latr_arg(regs, 2), latr_arg(regs, 3), 0);
}

LATR_OBSERVER(brk, "do_brk_flags", before_brk);

static void before_mremap_move(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = *(struct vm_area_struct **)latr_arg(regs, 0);
	struct latr_mm *record = latr_mm_quarantined(vma->vm_mm);

	if (record && latr_guard(MREMAP_MOVE))
		backstop_vma(record, latr_arg(regs, 1), latr_arg(regs, 2), vma->vm_flags);
}

LATR_OBSERVER(mremap_move, "copy_vma", before_mremap_move);

static void before_mremap_growth(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_quarantined(current->mm);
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
	struct latr_mm *record = latr_mm_quarantined(vma->vm_mm);

	if (record && latr_guard(STACK_GROW))
		backstop(record, latr_arg(regs, 1) & PAGE_MASK, vma->vm_start);
}

LATR_OBSERVER(stack_growth, "expand_downwards", before_stack_growth);

/* The kernel's own mappings, such as the vDSO and the area for uprobes. */
static void before_special_mapping(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_quarantined((struct mm_struct *)latr_arg(regs, 0));
	struct vm_area_struct *vma = (struct vm_area_struct *)latr_arg(regs, 1);

	if (record && latr_guard(SPECIAL))
		backstop_vma(record, vma->vm_start, vma->vm_end - vma->vm_start, vma->vm_flags);
}

LATR_OBSERVER(special_mapping, "insert_vm_struct", before_special_mapping);

struct latr_symbol *const latr_backstop_symbols[] = {
	&latr_hook(mmap_region),
	&latr_hook(brk),
	&latr_hook(mremap_move),
	&latr_hook(mremap_grow),
	&latr_hook(stack_growth),
	&latr_hook(special_mapping),
	NULL
};
