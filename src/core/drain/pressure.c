// SPDX-License-Identifier: GPL-2.0
/*
 * The part that gives held memory back to a domain that is short of it: a cgroup, or a set of nodes.
 *
 * Reclaim gets it from books.c. The hooks here are for the three places where the kernel draws a
 * conclusion without reclaim, or without a look at what reclaim has achieved.
 */
#include "base/latr.h"

#include <linux/cpuset.h>
#include <linux/oom.h>

#include "compat/mm/cgroup.h"
#include "compat/mm/shrinker.h"
#include "core/drain/books.h"
#include "core/part.h"

/* From here until latr_resume() of its cgroup, the domain has as much room as on the stock kernel. */
static void pause_and_drain(struct mem_cgroup *memcg, const nodemask_t *nodes)
{
	latr_pause(memcg ?: LATR_ALL_KEYS);
	latr_drain(&(struct latr_drain){ LATR_DOMAIN, .memcg = memcg, .nodes = nodes, .wait = true });
}

/* Only the allocator knows all of its rules, so ask it for such a page, and for no reclaim. */
static bool nodes_have_room(const struct oom_control *control)
{
	gfp_t gfp = (control->gfp_mask & GFP_ZONEMASK) | __GFP_HARDWALL | __GFP_NOMEMALLOC | __GFP_NOWARN;
	struct folio *folio = __folio_alloc(gfp, control->order, numa_mem_id(),
					    (nodemask_t *)control->nodemask);

	if (folio)
		folio_put(folio);
	return folio;
}

LATR_ORIGINAL(out_of_memory);

/*
 * Reclaim has just asked for our pages. But it may skip a shrinker for a busy lock, and we may have
 * begun to hold others since. If there is room, report progress, and the caller tries again.
 */
static bool drain_then_kill(struct oom_control *control)
{
	struct mem_cgroup *memcg = control->memcg;
	bool progress;

	pause_and_drain(memcg, memcg ? NULL : control->nodemask ?: &cpuset_current_mems_allowed);
	progress = memcg ? !latr_cgroup_lacks(memcg, BIT(control->order)) : nodes_have_room(control);
	latr_resume(memcg ?: LATR_ALL_KEYS);
	progress = progress || latr_original(out_of_memory)(control);
	latr_wrapper_done();
	return progress;
}

/*
 * Two kills are not for want of memory. SysRq asks for one with an order of -1, and kswapd with no
 * zones, when the working set is younger than MGLRU's min_ttl_ms.
 */
static bool kill_may_be_needless(struct ftrace_regs *regs)
{
	const struct oom_control *control = latr_arg(regs, out_of_memory, control);

	return latr_holds_anything() && control->order != -1 &&
	       (control->memcg || control->zonelist || !latr_guard(WANTED_KILL)) && latr_guard(OOM);
}

LATR_WRAPPER(out_of_memory, kill_may_be_needless, drain_then_kill);

LATR_ORIGINAL(mem_cgroup_write);

/*
 * Version 1 of cgroups refuses a lower limit as soon as the LRU lists yield nothing, whatever a
 * shrinker has freed. So a refusal stands only if it comes while we hold nothing of that cgroup.
 */
static ssize_t set_limit(struct kernfs_open_file *file, char *text, size_t length, loff_t offset)
{
	struct mem_cgroup *memcg = latr_cgroup_of_file(file);
	ssize_t result;

	/* The kernel reclaims all that is above the limit, which can take long. */
	latr_wrapper_linger();
	result = latr_original(mem_cgroup_write)(file, text, length, offset);
	if (result == -EBUSY) {
		pause_and_drain(memcg, NULL);
		result = latr_original(mem_cgroup_write)(file, text, length, offset);
		latr_resume(memcg);
	}
	latr_linger_done();
	return result;
}

static bool limit_may_need_drain(struct ftrace_regs *regs)
{
	return latr_guard(LOWER_LIMIT);
}

/* Kernels from before that option have the function too, if they have memory cgroups. */
LATR_WRAPPER(mem_cgroup_write, limit_may_need_drain, set_limit,
	     .optional = !IS_ENABLED(CONFIG_MEMCG_V1));

static bool lacks_huge_page(struct mem_cgroup *memcg)
{
	return latr_cgroup_lacks(memcg, PTRS_PER_PTE);
}

/*
 * This fault gives up on a huge page without any reclaim. khugepaged would later charge
 * a huge page on top of the small ones, which in a full cgroup brings the OOM killer.
 */
static void before_huge_fault(const struct latr_args_do_huge_pmd_anonymous_page *args)
{
	struct mem_cgroup *own = get_mem_cgroup_from_mm(args->fault->vma->vm_mm), *memcg;

	latr_for_each_limit(memcg, own) {
		const struct latr_drain drain = { LATR_DOMAIN, .memcg = memcg };

		if (lacks_huge_page(memcg) && latr_holds(&drain) && lacks_huge_page(memcg))
			latr_drain(&drain);
	}
	latr_cgroup_put(own);
}

static bool huge_fault_lacks_room(struct ftrace_regs *regs)
{
	const struct vm_fault *fault = latr_arg(regs, do_huge_pmd_anonymous_page, fault);
	unsigned long start = fault->address & PMD_MASK;
	struct mem_cgroup *memcg;
	bool lacks = false;

	if (start < fault->vma->vm_start || start + PMD_SIZE > fault->vma->vm_end ||
	    !latr_holds_anything())
		return false;
	rcu_read_lock();
	latr_for_each_limit(memcg, latr_cgroup_of(fault->vma->vm_mm))
		lacks |= lacks_huge_page(memcg) && latr_cgroup_is_booked(memcg);
	rcu_read_unlock();
	return lacks && latr_guard(HUGE_FAULT);
}

LATR_PRELUDE(do_huge_pmd_anonymous_page, huge_fault_lacks_room, before_huge_fault,
	     .optional = !IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE));

static struct latr_symbol *const pressure_symbols[] = {
	&latr_hook(out_of_memory),
	&latr_hook(mem_cgroup_write),
	&latr_hook(do_huge_pmd_anonymous_page),
	NULL
};

struct latr_part latr_pressure_part = {
	.hooks = LATR_TABLES(pressure_symbols, latr_shrinker_symbols, latr_cgroup_symbols),
	.start = latr_books_open,
	.detached = latr_books_close,
};
