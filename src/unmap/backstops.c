// SPDX-License-Identifier: GPL-2.0
/*
 * Keep quarantined addresses from getting new translations.
 *
 * A backstop comes before whatever creates or grows a VMA. If the new addresses
 * overlap the quarantine, it does the deferred flush now, for real. Each runs under the
 * mmap write lock, which keeps out the next munmap() until the VMA is in place.
 *
 * Stacks need more. A stack grows when a touch below it faults, and a stale translation
 * would hide that touch from every hook. So no address is ever in quarantine while it is
 * within reach of a stack: with no VMA in between, and no further down than RLIMIT_STACK.
 */
#include "base/latr.h"

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat/tlb.h"
#include "core/scope.h"
#include "hooks/syscall.h"
#include "unmap/unmaps.h"

static noinline void backstop(struct latr_unmaps *unmaps, unsigned long start, unsigned long end)
{
	struct latr_quarantine *quarantine = &unmaps->quarantine;

	mmap_assert_locked(unmaps->share.mm);
	if (start >= end || !latr_quarantine_find(quarantine, start, end))
		return;
	latr_quarantine_expire(quarantine);
	if (!latr_quarantine_find(quarantine, start, end))
		return;

	latr_count_force(unmaps->share.mm, LATR_FORCED_BACKSTOP, latr_tlb_flush_mm(unmaps->share.mm));
	latr_quarantine_clear(quarantine);
}

static __always_inline void backstop_vma(const struct latr_new_range *vma)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(vma->mm);

	if (!unmaps)
		return;
	if (unlikely(vma->flags & VM_GROWSDOWN) && latr_guard(STACK_REACH))
		backstop(unmaps, 0, vma->end);
	else if (unlikely(!latr_quarantine_is_clear(&unmaps->quarantine, vma->start, vma->end)))
		backstop(unmaps, vma->start, vma->end);
}

/* The lowest address that a stack which begins at @start can grow to, however it is split. */
static unsigned long reach_of(unsigned long start)
{
	return start - min(start, rlimit(RLIMIT_STACK));
}

/* Make @address the fence, if the process has one stack and that lies above it. */
static void set_fence(struct latr_unmaps *unmaps, unsigned long address)
{
	struct mm_struct *mm = unmaps->share.mm;
	struct vm_area_struct *stack = find_vma(mm, mm->start_stack);

	if (stack && (stack->vm_flags & VM_GROWSDOWN) && vma_pages(stack) == mm->stack_vm &&
	    stack->vm_start > address) {
		unmaps->fence = address;
		unmaps->stack_pages = mm->stack_vm;
	}
}

/* For stack_may_reach(), when the fence does not settle it. */
bool latr_stack_is_near(struct latr_unmaps *unmaps, unsigned long end)
{
	struct vm_area_struct *next = find_vma(unmaps->share.mm, end);
	unsigned long fence;

	unmaps->fence = 0;
	if (!next || !latr_guard(STACK_REACH))
		return false;
	fence = next->vm_flags & VM_GROWSDOWN ? reach_of(next->vm_start) : next->vm_start;
	if (end <= fence) {
		set_fence(unmaps, fence);
		return false;
	}
	backstop(unmaps, fence, end);
	return true;
}

static bool before_mmap(const struct latr_new_range *vma)
{
	if (latr_guard(MMAP))
		backstop_vma(vma);
	return false;
}

static void before_brk(const struct latr_new_range *growth)
{
	if (latr_guard(BRK))
		backstop_vma(growth);
}

static void before_mremap_move(const struct latr_new_range *vma)
{
	if (latr_guard(MREMAP_MOVE))
		backstop_vma(vma);
}

static void before_mremap_growth(const struct latr_new_range *growth)
{
	if (latr_guard(MREMAP_GROW))
		backstop_vma(growth);
}

static void before_special_mapping(const struct latr_new_range *vma)
{
	if (latr_guard(SPECIAL))
		backstop_vma(vma);
}

/* A stack's reach grows with it. */
static void before_stack_growth(const struct latr_new_range *growth)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(growth->mm);

	if (unmaps && latr_guard(STACK_GROW))
		backstop(unmaps, reach_of(growth->start), growth->end);
}

/* So does it with a higher limit. The mmap lock waits out a munmap() that saw the old one. */
static void after_stack_limit(struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	struct latr_unmaps *unmaps = mm ? latr_unmaps_of(mm) : NULL;

	might_sleep();
	if (unmaps && !mmap_write_lock_killable(mm)) {
		unmaps->fence = 0;
		backstop(unmaps, 0, ULONG_MAX);
		mmap_write_unlock(mm);
	}
	if (mm)
		mmput(mm);
}

static long set_stack_limit(struct latr_on_process *process)
{
	long error = latr_proceed(stack_limit, process);
	struct task_struct *task = !error && latr_guard(STACK_LIMIT) ? latr_task_named(process->pid) : NULL;

	if (task) {
		after_stack_limit(task);
		put_task_struct(task);
	}
	return error;
}

/*
 * Until a deferred flush is done, another thread may still use the unmapped pages. A program that
 * must rule that out calls membarrier(), which promises to have reached every thread. So it
 * flushes too, if an unmap of that process is not yet proven.
 */
static void before_membarrier(const struct latr_on_nothing *barrier)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	u64 generation = unmaps ? READ_ONCE(unmaps->deferred) : 0;

	if (!generation || generation <= latr_quarantine_proven(&unmaps->quarantine) || !latr_guard(MEMBARRIER))
		return;
	latr_count_force(current->mm, LATR_FORCED_MEMBARRIER, latr_tlb_flush_mm(current->mm));
	latr_quarantine_prove(&unmaps->quarantine, generation);
}

struct latr_subscriber latr_backstop_subscribers[] = {
	LATR_HANDLE(mmap, before_mmap, NULL),
	LATR_OBSERVE(brk, before_brk),
	LATR_OBSERVE(remap_move, before_mremap_move),
	LATR_OBSERVE(remap_growth, before_mremap_growth),
	LATR_OBSERVE(special_mapping, before_special_mapping),
	LATR_OBSERVE(stack_growth, before_stack_growth),
	LATR_HANDLE(stack_limit, NULL, set_stack_limit),
	LATR_OBSERVE(barrier, before_membarrier),
	{}
};
