// SPDX-License-Identifier: GPL-2.0
/*
 * Release retained pages before anything can tell them from missing ones, or
 * carry them out of the release's reach.
 */
#include "base/latr.h"

#include <linux/pagewalk.h>
#include <linux/userfaultfd_k.h>

#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "zeroes/release_first.h"
#include "zeroes/retained.h"
#include "core/state_ring.h"

/* The walks of mincore(), of pagemap, of MADV_PAGEOUT and of mbind(). Others may not sleep. */
LATR_DATA(mincore_walk_ops);
LATR_OPTIONAL(pagemap_ops);
LATR_OPTIONAL(pagemap_scan_ops);
LATR_DATA(cold_walk_ops);
LATR_OPTIONAL(queue_pages_walk_ops);
LATR_OPTIONAL(queue_pages_lock_vma_walk_ops);

static bool walk_would_notice(const struct mm_struct *mm, unsigned long ops)
{
	return (ops == latr_symbol(mincore_walk_ops).address ||
		ops == latr_symbol(pagemap_ops).address ||
		ops == latr_symbol(pagemap_scan_ops).address ||
		ops == latr_symbol(cold_walk_ops).address ||
		ops == latr_symbol(queue_pages_walk_ops).address ||
		ops == latr_symbol(queue_pages_lock_vma_walk_ops).address) &&
	       latr_mm_retains(mm) && latr_guard(LOOK);
}

LATR_ORIGINAL(walk_page_range, int, struct mm_struct *, unsigned long, unsigned long,
	      const struct mm_walk_ops *, void *);

static int release_then_walk(struct mm_struct *mm, unsigned long start, unsigned long end,
			     const struct mm_walk_ops *ops, void *private)
{
	int result;

	latr_retained_release_mm(mm);
	result = latr_original(walk_page_range)(mm, start, end, ops, private);
	latr_wrapper_done();
	return result;
}

static bool walk_needs_release(struct ftrace_regs *regs)
{
	return walk_would_notice((struct mm_struct *)latr_arg(regs, 0), latr_arg(regs, 3));
}

LATR_WRAPPER(walk_page_range, walk_needs_release, release_then_walk);

#ifdef LATR_HAVE_WALK_VMA
LATR_ORIGINAL(walk_page_range_vma, int, struct vm_area_struct *, unsigned long, unsigned long,
	      const struct mm_walk_ops *, void *);

static int release_then_walk_vma(struct vm_area_struct *vma, unsigned long start,
				 unsigned long end, const struct mm_walk_ops *ops, void *private)
{
	int result;

	latr_retained_release_mm(vma->vm_mm);
	result = latr_original(walk_page_range_vma)(vma, start, end, ops, private);
	latr_wrapper_done();
	return result;
}

static bool vma_walk_needs_release(struct ftrace_regs *regs)
{
	return walk_would_notice(((struct vm_area_struct *)latr_arg(regs, 0))->vm_mm,
				 latr_arg(regs, 3));
}

LATR_WRAPPER(walk_page_range_vma, vma_walk_needs_release, release_then_walk_vma);
#endif

LATR_ORIGINAL(copy_page_range, int, struct vm_area_struct *, struct vm_area_struct *);

/* fork() has this VMA locked against a new purge. */
static int release_then_copy(struct vm_area_struct *child, struct vm_area_struct *parent)
{
	int result;

	latr_retained_release_mm(parent->vm_mm);
	result = latr_original(copy_page_range)(child, parent);
	latr_wrapper_done();
	return result;
}

static bool fork_needs_release(struct ftrace_regs *regs)
{
	return latr_mm_retains(((struct vm_area_struct *)latr_arg(regs, 1))->vm_mm) && latr_guard(FORK);
}

LATR_WRAPPER(copy_page_range, fork_needs_release, release_then_copy);

LATR_ORIGINAL(mm_take_all_locks, int, struct mm_struct *);

/* The process is about to get an MMU notifier, after which we leave its pages alone. */
static int release_then_lock(struct mm_struct *mm)
{
	int result;

	latr_pause_holding();
	latr_retained_release_mm(mm);
	result = latr_original(mm_take_all_locks)(mm);
	latr_resume_holding();
	latr_wrapper_done();
	return result;
}

static bool notifier_needs_release(struct ftrace_regs *regs)
{
	return latr_guard(NEW_NOTIFIER);
}

LATR_WRAPPER(mm_take_all_locks, notifier_needs_release, release_then_lock);

#ifdef CONFIG_USERFAULTFD
LATR_ORIGINAL(userfaultfd_ioctl, long, struct file *, unsigned int, unsigned long);

/*
 * A handler of missing pages expects a fault for each purged page. One that
 * only write-protects needs the pages that the program has touched to stay.
 */
static bool traps_missing_pages(const struct uffdio_register __user *request)
{
	u64 mode;

	return !get_user(mode, &request->mode) && (mode & UFFDIO_REGISTER_MODE_MISSING);
}

static long release_then_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	bool everywhere = command == UFFDIO_REGISTER && traps_missing_pages((void __user *)argument);
	long result;

	/* Which process a handler serves is private to the kernel. */
	if (everywhere) {
		latr_pause_holding();
		if (latr_budget_retained())
			latr_lru_add_drain_all();
		latr_retained_release_all(true);
	} else if (command != UFFDIO_REGISTER) {
		latr_retained_release_mm(current->mm);
	}
	/* The pause is only a count, which needs no feature to be on. */
	latr_wrapper_linger();
	result = latr_original(userfaultfd_ioctl)(file, command, argument);
	if (everywhere)
		latr_resume_holding();
	latr_linger_done();
	return result;
}

static bool ioctl_needs_release(struct ftrace_regs *regs)
{
	unsigned int command = latr_arg(regs, 1);

#ifdef UFFDIO_MOVE
	if (command == UFFDIO_MOVE)
		return latr_mm_retains(current->mm);
#endif
	return command == UFFDIO_REGISTER && latr_guard(USERFAULT);
}

LATR_WRAPPER(userfaultfd_ioctl, ioctl_needs_release, release_then_ioctl);
#endif

struct latr_symbol *const latr_release_first_symbols[] = {
	&latr_hook(walk_page_range),
#ifdef LATR_HAVE_WALK_VMA
	&latr_hook(walk_page_range_vma),
#endif
	&latr_hook(copy_page_range),
	&latr_hook(mm_take_all_locks),
#ifdef CONFIG_USERFAULTFD
	&latr_hook(userfaultfd_ioctl),
#endif
	&latr_symbol(mincore_walk_ops),
	&latr_symbol(pagemap_ops),
	&latr_symbol(pagemap_scan_ops),
	&latr_symbol(cold_walk_ops),
	&latr_symbol(queue_pages_walk_ops),
	&latr_symbol(queue_pages_lock_vma_walk_ops),
	NULL
};
