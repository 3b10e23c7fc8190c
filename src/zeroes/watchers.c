// SPDX-License-Identifier: GPL-2.0
/*
 * Which processes and VMAs may have retained pages at all, and the events that change that.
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

#include "compat/cgroup.h"
#include "compat/compat.h"
#include "compat/space.h"
#include "zeroes/table.h"

LATR_DATA_IF(userfaultfd_fops, IS_ENABLED(CONFIG_USERFAULTFD));

struct latr_symbol *const latr_watcher_symbols[] = { &latr_symbol(userfaultfd_fops), NULL };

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
enum latr_fallback latr_may_retain(struct latr_zeroes *zeroes, struct vm_area_struct *vma)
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
	/* A release has the lock of a table for long, and every process on that CPU may need it. */
	if (latr_quota_may_stop_holder())
		return LATR_FALLBACK_WATCHED;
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

static void watch_space(const struct latr_on_space *space)
{
	latr_watch(space->mm);
}

static bool userfaultfd_is_news(const struct latr_on_space *space)
{
	return is_unwatched(space->mm) && latr_guard(USERFAULT);
}

/* A policy applies to the next page that a fault brings, and a retained page takes no fault. */
static bool policy_is_news(const struct latr_on_space *space)
{
	return nr_node_ids > 1 && is_unwatched(space->mm) && latr_guard(MEMORY_POLICY);
}

/* Once the process has an MMU notifier, a release leaves its pages alone. */
static bool notifier_is_news(const struct latr_on_space *space)
{
	return is_unwatched(space->mm) && latr_guard(NEW_NOTIFIER);
}

/* Having a record shows that the key is an address space. The userfaultfd keeps its mm_struct. */
static bool has_record(const struct mm_struct *key)
{
	bool found;

	rcu_read_lock();
	found = latr_mm_search(key);
	rcu_read_unlock();
	return found;
}

/* A userfaultfd that is older than our hooks may be open only in another process. */
static bool ioctl_is_news(const struct latr_on_space *served)
{
	return has_record(served->mm) && !latr_mm_has(served->mm, LATR_MM_WATCHED) &&
	       latr_guard(FOREIGN_USERFAULT);
}

static void before_ioctl(const struct latr_on_space *served)
{
	if (mmget_not_zero(served->mm)) {
		latr_watch(served->mm);
		mmput(served->mm);
	}
}

/*
 * A write to a retained page takes no fault, so the page stays with the cgroup and on the node that
 * it had. That is what the kernel would choose only until a thread moves to another cgroup, or its
 * cpuset changes. So we release after such a change, and before whoever made it goes on.
 */
static void after_move(struct mm_struct *mm)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	if (zeroes && latr_guard(CGROUP_MOVE)) {
		latr_survey_again(zeroes);
		latr_release_process(mm);
	}
}

/* The first thread may have ended, and then has no address space. */
static void after_task_move(struct task_struct *task)
{
	struct task_struct *thread;
	struct mm_struct *mm = NULL;

	rcu_read_lock();
	for_each_thread(task, thread)
		mm = mm ?: get_task_mm(thread);
	rcu_read_unlock();
	if (mm) {
		after_move(mm);
		/* An exit would run under the caller's cgroup locks. */
		mmput_async(mm);
	}
}

static int move_then_release(struct latr_cgroup_move *move)
{
	int error = latr_proceed(cgroup_move, move);

	if (!error)
		after_task_move(move->task);
	return error;
}

static void place_then_release(struct latr_on_nothing *placement)
{
	latr_proceed(thread_placement, placement);
	after_move(current->mm);
}

static bool rebinding_is_news(const struct latr_on_space *space)
{
	return nr_node_ids > 1 && latr_zeroes_of(space->mm);
}

static void before_rebinding(const struct latr_on_space *space)
{
	after_move(space->mm);
}

struct latr_subscriber latr_watcher_subscribers[] = {
	LATR_HANDLE(new_userfaultfd, userfaultfd_is_news, watch_space),
	LATR_HANDLE(memory_policy, policy_is_news, watch_space),
	LATR_HANDLE(new_notifier, notifier_is_news, watch_space),
	LATR_HANDLE(userfaultfd_ioctl, ioctl_is_news, before_ioctl),
	LATR_HANDLE(cgroup_move, NULL, move_then_release),
	LATR_HANDLE(thread_placement, NULL, place_then_release),
	LATR_HANDLE(rebinding, rebinding_is_news, before_rebinding),
	{}
};
