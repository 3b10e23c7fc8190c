// SPDX-License-Identifier: GPL-2.0
/*
 * Which processes and VMAs may have retained pages at all.
 *
 * A watcher is something that keeps following the state of a process's pages: a userfaultfd,
 * soft-dirty tracking, a memory policy, or an MMU notifier. Releasing before each of its
 * steps would not do, because a release cannot tell a page that was touched and is still zero
 * from one that was never touched. So once a process gets a watcher, we release its pages and
 * mark it. It and its children retain nothing from then on, until they call exec().
 */
#include "base/latr.h"

#include <linux/fdtable.h>
#include <linux/mempolicy.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat/mm/marks.h"
#include "zeroes/pieces.h"

LATR_DATA_IF(userfaultfd_fops, IS_ENABLED(CONFIG_USERFAULTFD));

void latr_watch(struct mm_struct *mm)
{
	latr_mm_set(mm, LATR_MM_WATCHED);
	latr_release_process(mm);
}

static int is_userfaultfd(const void *unused, struct file *file, unsigned int fd)
{
	return (unsigned long)file->f_op == latr_symbol(userfaultfd_fops).address;
}

static bool has_memory_policy(void)
{
	bool found = false;
#ifdef CONFIG_NUMA
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(current, thread)
		found |= !!READ_ONCE(thread->mempolicy);
	rcu_read_unlock();
#endif
	return found && nr_node_ids > 1;
}

/* Any thread may be the first to write to a retained page, so each must be allowed the same nodes. */
static bool cpusets_differ(void)
{
	bool differ = false;
#ifdef CONFIG_CPUSETS
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(current, thread)
		differ |= !nodes_equal(thread->mems_allowed, current->mems_allowed);
	rcu_read_unlock();
#endif
	return differ && latr_guard(CPUSETS);
}

/*
 * A process may have got its watcher before our hooks were there, or from before its exec().
 * Cpusets that differ mark it only until the next change, as threads move one by one.
 */
static noinline void survey(struct latr_zeroes *zeroes)
{
	/* Pairs with latr_survey_again(), which follows the change. */
	int due = atomic_read_acquire(&zeroes->survey_due);

	if (READ_ONCE(zeroes->surveyed) == due + 1)
		return;
	if ((has_memory_policy() || iterate_fd(current->files, 0, is_userfaultfd, NULL)) &&
	    latr_guard(SURVEY))
		latr_mm_set(zeroes->share.mm, LATR_MM_WATCHED);
	/* Pairs with latr_survey_allows(). */
	smp_store_release(&zeroes->surveyed, due + cpusets_differ());
}

/* For a locked VMA of the current process: LATR_GO_AHEAD, or why it cannot have retained pages. */
enum latr_stat latr_may_retain(struct latr_zeroes *zeroes, struct vm_area_struct *vma)
{
	const unsigned long allowed = LATR_PLAIN_VM_FLAGS & ~(VM_SHARED | VM_LOCKED | VM_LOCKONFAULT);

	/* A private file mapping would read its file again, and locked memory must stay. */
	if ((!vma_is_anonymous(vma) || vma->vm_file || (vma->vm_flags & ~allowed)) &&
	    latr_guard(PLAIN_MEMORY))
		return LATR_FALLBACK_MAPPING;
	/* A chunk's offsets are addresses, which does not hold in a VMA that has been moved. */
	if (vma->vm_pgoff != PHYS_PFN(vma->vm_start) && !vma->vm_file)
		return LATR_FALLBACK_MAPPING;
	if (mm_has_notifiers(vma->vm_mm) && latr_guard(NOTIFIER))
		return LATR_FALLBACK_NOTIFIER;
	if (unlikely(!latr_survey_allows(zeroes)))
		survey(zeroes);
	/* Each VMA is born soft-dirty, and stays so until somebody begins to track. */
	if ((VM_SOFTDIRTY & ~vma->vm_flags) && latr_guard(SURVEY))
		return LATR_FALLBACK_WATCHED;
	if (vma_policy(vma) && nr_node_ids > 1 && latr_guard(SURVEY))
		return LATR_FALLBACK_WATCHED;
	return latr_may_retain_now(zeroes) ? LATR_GO_AHEAD : LATR_FALLBACK_WATCHED;
}

static bool is_unwatched(const struct mm_struct *mm)
{
	return mm && (!latr_mm_has(mm, LATR_MM_WATCHED) || latr_mm_retains(mm));
}

static void before_userfaultfd(const struct latr_args_new_userfaultfd *args)
{
	latr_watch(current->mm);
}

static bool userfaultfd_is_news(struct ftrace_regs *regs)
{
	return is_unwatched(current->mm) && latr_guard(USERFAULT);
}

LATR_PRELUDE(new_userfaultfd, userfaultfd_is_news, before_userfaultfd,
	     .optional = !IS_ENABLED(CONFIG_USERFAULTFD), .called_locally = true);

/* A userfaultfd that is older than our hooks may be open only in another process. */
static struct mm_struct *served_by(const struct file *file)
{
	struct latr_mm *record = latr_mm_search(latr_userfaultfd_mm(file));

	return record ? record->mm : NULL;
}

static void before_ioctl(const struct latr_args_userfaultfd_ioctl *args)
{
	struct mm_struct *mm;

	rcu_read_lock();
	mm = served_by(args->file);
	rcu_read_unlock();
	/* The userfaultfd keeps the mm_struct. */
	if (mm && mmget_not_zero(mm)) {
		latr_watch(mm);
		mmput(mm);
	}
}

static bool ioctl_is_news(struct ftrace_regs *regs)
{
	struct mm_struct *mm;

	rcu_read_lock();
	mm = served_by(latr_arg(regs, userfaultfd_ioctl, file));
	rcu_read_unlock();
	return mm && !latr_mm_has(mm, LATR_MM_WATCHED) && latr_guard(FOREIGN_USERFAULT);
}

LATR_PRELUDE(userfaultfd_ioctl, ioctl_is_news, before_ioctl, .layout = LATR_USERFAULTFD_LAYOUT,
	     .optional = !IS_ENABLED(CONFIG_USERFAULTFD));

/* A policy applies to the next page that a fault brings, and a retained page takes no fault. */
static bool policy_is_news(unsigned short mode)
{
	return mode != MPOL_DEFAULT && nr_node_ids > 1 && is_unwatched(current->mm) &&
	       latr_guard(MEMORY_POLICY);
}

static void before_task_policy(const struct latr_args_do_set_mempolicy *args)
{
	latr_watch(current->mm);
}

static bool task_policy_is_news(struct ftrace_regs *regs)
{
	return policy_is_news(latr_arg(regs, do_set_mempolicy, mode));
}

LATR_PRELUDE(do_set_mempolicy, task_policy_is_news, before_task_policy,
	     .optional = !IS_ENABLED(CONFIG_NUMA));

static void before_range_policy(const struct latr_args_do_mbind *args)
{
	latr_watch(current->mm);
}

static bool range_policy_is_news(struct ftrace_regs *regs)
{
	return policy_is_news(latr_arg(regs, do_mbind, mode));
}

LATR_PRELUDE(do_mbind, range_policy_is_news, before_range_policy, .optional = !IS_ENABLED(CONFIG_NUMA));

/* The process is about to get an MMU notifier, after which a release leaves its pages alone. */
static void before_notifier(const struct latr_args_mm_take_all_locks *args)
{
	latr_watch(args->mm);
}

static bool notifier_is_news(struct ftrace_regs *regs)
{
	return is_unwatched(latr_arg(regs, mm_take_all_locks, mm)) && latr_guard(NEW_NOTIFIER);
}

LATR_PRELUDE(mm_take_all_locks, notifier_is_news, before_notifier);

struct latr_symbol *const latr_watcher_symbols[] = {
	&latr_hook(userfaultfd_ioctl),
	&latr_hook(new_userfaultfd),
	&latr_hook(do_set_mempolicy),
	&latr_hook(do_mbind),
	&latr_hook(mm_take_all_locks),
	&latr_symbol(userfaultfd_fops),
	NULL
};
