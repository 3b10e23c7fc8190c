// SPDX-License-Identifier: GPL-2.0
/*
 * Keep quarantined addresses from getting new translations.
 *
 * A backstop is a hook on a function that creates or grows a VMA. If the new addresses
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

#include "compat/tlb/tlb.h"
#include "core/syscall.h"
#include "unmap/backstops.h"
#include "unmap/client.h"
#include "unmap/pieces.h"
#include "unmap/spare_table.h"

static noinline void backstop(struct latr_unmaps *unmaps, unsigned long start, unsigned long end)
{
	struct latr_quarantine *quarantine = &unmaps->quarantine;

	mmap_assert_locked(unmaps->share.mm);
	if (start >= end || !latr_quarantine_find(quarantine, start, end))
		return;
	latr_quarantine_expire(quarantine);
	if (!latr_quarantine_find(quarantine, start, end))
		return;

	latr_count_force(LATR_FORCED_BACKSTOP, latr_tlb_flush_mm(unmaps->share.mm));
	latr_quarantine_clear(quarantine);
}

static __always_inline void backstop_vma(struct latr_unmaps *unmaps, unsigned long start,
					 unsigned long length, unsigned long flags)
{
	if (unlikely(flags & VM_GROWSDOWN) && latr_guard(STACK_REACH))
		backstop(unmaps, 0, start + length);
	else if (unlikely(!latr_quarantine_is_clear(&unmaps->quarantine, start, start + length)))
		backstop(unmaps, start, start + length);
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

/* For latr_stack_may_reach(), when the fence does not settle it. */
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

static unsigned long clients_flags_for(const struct file *file)
{
	const struct latr_unmap_client *client;
	unsigned long flags = 0;

	rcu_read_lock_sched();
	list_for_each_entry_rcu(client, &latr_unmap_clients, node)
		if (unlikely(client->flags_for))
			flags |= client->flags_for(file);
	rcu_read_unlock_sched();
	return flags;
}

LATR_ORIGINAL(mmap_region);

static unsigned long map_region(struct file *file, unsigned long start, unsigned long length,
				unsigned long flags, unsigned long offset, struct list_head *events)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	unsigned long result;

	if (file && READ_ONCE(latr_flagging_clients))
		flags |= clients_flags_for(file);
	result = latr_original(mmap_region)(file, start, length, flags, offset, events);
	if (result == start && unmaps && latr_spare_fits(&unmaps->spare, start, length))
		latr_spare_install(unmaps, start);
	latr_wrapper_done();
	return result;
}

/* The backstop of mmap() and shmat(). Only a spare table and a client's flags need the wrapper. */
static bool before_mmap(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(current->mm);
	unsigned long start = latr_arg(regs, mmap_region, start);
	unsigned long length = latr_arg(regs, mmap_region, length);
	struct file *file = latr_arg(regs, mmap_region, file);

	if (unmaps) {
		if (latr_guard(MMAP))
			backstop_vma(unmaps, start, length, latr_arg(regs, mmap_region, flags));
		if (latr_spare_fits(&unmaps->spare, start, length))
			return true;
	}
	return file && READ_ONCE(latr_flagging_clients) && clients_flags_for(file);
}

LATR_WRAPPER(mmap_region, before_mmap, map_region, .hot = true);

static void before_brk(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(current->mm);

	if (unmaps && latr_guard(BRK))
		backstop_vma(unmaps, latr_arg(regs, do_brk_flags, start),
			     latr_arg(regs, do_brk_flags, length), 0);
}

LATR_OBSERVER(do_brk_flags, before_brk, .called_locally = true);

static void before_mremap_move(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = *latr_arg(regs, copy_vma, vma);
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(vma->vm_mm);

	if (unmaps && latr_guard(MREMAP_MOVE))
		backstop_vma(unmaps, latr_arg(regs, copy_vma, start), latr_arg(regs, copy_vma, length),
			     vma->vm_flags);
}

LATR_OBSERVER(copy_vma, before_mremap_move);

static void before_mremap_growth(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(current->mm);
	unsigned long start, end;

	if (unmaps && latr_guard(MREMAP_GROW)) {
		latr_mremap_growth(regs, &start, &end);
		backstop(unmaps, start, end);
	}
}

LATR_OBSERVER(mremap_grow, before_mremap_growth);

/* A stack's reach grows with it. A debugger can grow the stack of another process. */
static void before_stack_growth(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = latr_arg(regs, expand_downwards, vma);
	unsigned long start = latr_arg(regs, expand_downwards, address) & PAGE_MASK;
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(vma->vm_mm);

	if (unmaps && latr_guard(STACK_GROW))
		backstop(unmaps, reach_of(start), vma->vm_start);
}

LATR_OBSERVER(expand_downwards, before_stack_growth, .called_locally = true);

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

LATR_ORIGINAL(do_prlimit);

static int set_own_limit(struct task_struct *task, unsigned int resource, struct rlimit *new,
			 struct rlimit *old)
{
	int error = latr_original(do_prlimit)(task, resource, new, old);

	if (!error)
		after_stack_limit(current);
	latr_wrapper_done();
	return error;
}

static bool own_limit_changes(struct ftrace_regs *regs)
{
	const struct rlimit *new = latr_arg(regs, do_prlimit, new);

	return latr_arg(regs, do_prlimit, resource) == RLIMIT_STACK && new &&
	       same_thread_group(latr_arg(regs, do_prlimit, task), current) && latr_guard(STACK_LIMIT);
}

LATR_WRAPPER(do_prlimit, own_limit_changes, set_own_limit, .called_locally = true);

/* For another process do_prlimit() runs under tasklist_lock, so we wrap the system call. */
static long after_prlimit(const struct pt_regs *call, long result)
{
	struct task_struct *task = result ? NULL : latr_task_named(latr_limit_change(call).pid);

	if (task) {
		after_stack_limit(task);
		put_task_struct(task);
	}
	latr_wrapper_done();
	return result;
}

static bool other_limit_changes(struct ftrace_regs *regs)
{
	const struct latr_limit_change change = latr_limit_change(latr_arg(regs, prlimit, call));

	return change.pid && change.resource == RLIMIT_STACK && change.sets && latr_guard(STACK_LIMIT);
}

LATR_ORIGINAL(prlimit);

static long set_other_limit(const struct pt_regs *call)
{
	return after_prlimit(call, latr_original(prlimit)(call));
}

LATR_WRAPPER(prlimit, other_limit_changes, set_other_limit);

LATR_ORIGINAL(prlimit_ia32);

static long set_other_limit_ia32(const struct pt_regs *call)
{
	return after_prlimit(call, latr_original(prlimit_ia32)(call));
}

LATR_WRAPPER(prlimit_ia32, other_limit_changes, set_other_limit_ia32,
	     .optional = !IS_ENABLED(CONFIG_IA32_EMULATION));

/* The kernel's own mappings, such as the vDSO and the area for uprobes. */
static void before_special_mapping(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_quarantined(latr_arg(regs, insert_vm_struct, mm));
	struct vm_area_struct *vma = latr_arg(regs, insert_vm_struct, vma);

	if (unmaps && latr_guard(SPECIAL))
		backstop_vma(unmaps, vma->vm_start, vma->vm_end - vma->vm_start, vma->vm_flags);
}

LATR_OBSERVER(insert_vm_struct, before_special_mapping);

struct latr_symbol *const latr_backstop_symbols[] = {
	&latr_hook(mmap_region),
	&latr_hook(do_brk_flags),
	&latr_hook(copy_vma),
	&latr_hook(mremap_grow),
	&latr_hook(expand_downwards),
	&latr_hook(do_prlimit),
	&latr_hook(prlimit),
	&latr_hook(prlimit_ia32),
	&latr_hook(insert_vm_struct),
	NULL
};
