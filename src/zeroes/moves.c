// SPDX-License-Identifier: GPL-2.0
/*
 * Release a process's retained pages when its next page would go somewhere else.
 *
 * A write to a retained page takes no fault, so the page stays with the cgroup and on the node that
 * it had. That is what the kernel would choose only until a thread moves to another cgroup, or its
 * cpuset changes. Each hook here comes after such a change, and before whoever made it goes on.
 */
#include "base/latr.h"

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "zeroes/pieces.h"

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

LATR_ORIGINAL(cgroup_attach_task);

static int attach_then_release(struct cgroup *cgroup, struct task_struct *task, bool with_threads)
{
	int error = latr_original(cgroup_attach_task)(cgroup, task, with_threads);

	if (!error)
		after_task_move(task);
	latr_wrapper_done();
	return error;
}

LATR_WRAPPER(cgroup_attach_task, latr_always, attach_then_release,
	     .optional = !IS_ENABLED(CONFIG_CGROUPS), .called_locally = true);

LATR_ORIGINAL(cgroup_post_fork);

static void place_then_release(struct task_struct *child, struct kernel_clone_args *how)
{
	latr_original(cgroup_post_fork)(child, how);
	after_move(current->mm);
	latr_wrapper_done();
}

static bool thread_is_born_elsewhere(struct ftrace_regs *regs)
{
	u64 flags = latr_arg(regs, cgroup_post_fork, how)->flags;

	return (flags & CLONE_INTO_CGROUP) && (flags & CLONE_THREAD);
}

LATR_WRAPPER(cgroup_post_fork, thread_is_born_elsewhere, place_then_release,
	     .optional = !IS_ENABLED(CONFIG_CGROUPS));

/* A cpuset that has new nodes calls this for each of its threads, once that has them. */
static void before_rebinding(const struct latr_args_mpol_rebind_mm *args)
{
	after_move(args->mm);
}

static bool rebinding_is_news(struct ftrace_regs *regs)
{
	return nr_node_ids > 1 && latr_zeroes_of(latr_arg(regs, mpol_rebind_mm, mm));
}

LATR_PRELUDE(mpol_rebind_mm, rebinding_is_news, before_rebinding, .optional = !IS_ENABLED(CONFIG_NUMA));

struct latr_symbol *const latr_move_symbols[] = {
	&latr_hook(cgroup_attach_task),
	&latr_hook(cgroup_post_fork),
	&latr_hook(mpol_rebind_mm),
	NULL
};
