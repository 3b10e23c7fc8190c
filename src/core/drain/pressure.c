// SPDX-License-Identifier: GPL-2.0
/*
 * Drains for reclaim and the OOM killer.
 *
 * Held memory is memory that the kernel would have had back already. Yet reclaim as such
 * is no reason to interrupt anybody: a cgroup that is full of page cache reclaims all day.
 * So a domain, which is a cgroup or a set of nodes, gets its own memory back in three cases:
 *
 *  - before reclaim, if latr holds so much of it that live pages would suffer;
 *  - after reclaim has found nothing;
 *  - before an OOM kill.
 */
#include "base/latr.h"

#include <linux/cpuset.h>
#include <linux/oom.h>

#include "compat/mm/cgroup.h"
#include "core/drain/drain.h"
#include "core/drain/triggers.h"

/* From this fraction of a domain on, held memory goes before any other. */
#define LARGE_SHARE 16
/* A limit is refused on our account only if new held memory spoils each of so many tries. */
#define LIMIT_TRIES 8

/*
 * A reprieve is one more try for an allocation, on account of memory that latr gave back.
 *
 * A task that stays inside one allocation ends no fault and uses no user time. So these
 * numbers tell whether it has been here before for the same allocation.
 */
struct attempt {
	pid_t pid;
	enum { AFTER_RECLAIM, BEFORE_KILL } stage;
	unsigned long faults;
	u64 user_time;
};

/* Returns false if this allocation has had its reprieve at @stage. */
static bool take_reprieve(int stage)
{
	const struct attempt now = {
		current->pid, stage, current->min_flt + current->maj_flt, current->utime
	};
	static struct attempt granted[128];
	static DEFINE_SPINLOCK(lock);
	static unsigned int next;
	bool first = true;
	unsigned int i;

	spin_lock(&lock);
	for (i = 0; i < ARRAY_SIZE(granted) && first; i++)
		first = memcmp(&granted[i], &now, sizeof(now));
	if (first)
		granted[next++ % ARRAY_SIZE(granted)] = now;
	spin_unlock(&lock);
	return first;
}

/*
 * An unmap sets the hint of its process's cgroup, but another may pay for the pages. The drain before
 * an OOM kill finds those. Version 1 cannot wait for it: by then it has told its listeners of the
 * OOM, and where killing is disabled it never gets there.
 */
static bool hint_is_not_enough(void)
{
	return latr_cgroups_are_version_1() && latr_holds_anything() && latr_guard(UNHINTED);
}

LATR_ORIGINAL(try_to_free_mem_cgroup_pages);

static unsigned long reclaim_cgroup(struct mem_cgroup *memcg, unsigned long pages, gfp_t gfp,
				    unsigned int options, latr_word swappiness)
{
	const struct latr_drain drain = { LATR_CGROUP, .memcg = memcg };
	unsigned long reclaimed, held = latr_holds_hinted(latr_cgroup_hint(memcg), &drain);

	if (held && held >= latr_cgroup_usage(memcg) / LARGE_SHARE)
		latr_drain(&drain);
	reclaimed = latr_original(try_to_free_mem_cgroup_pages)(memcg, pages, gfp, options,
								swappiness);
	/* The caller looks at the cgroup's usage again before it gives up, but for set_limit(). */
	if (!reclaimed && (held || hint_is_not_enough()))
		latr_drain(&drain);
	latr_wrapper_done();
	return reclaimed;
}

static bool cgroup_may_have_some(struct ftrace_regs *regs)
{
	struct mem_cgroup *memcg = latr_arg(regs, try_to_free_mem_cgroup_pages, memcg);

	return memcg && (READ_ONCE(*latr_cgroup_hint(memcg)) || hint_is_not_enough()) &&
	       latr_guard(RECLAIM);
}

LATR_WRAPPER(try_to_free_mem_cgroup_pages, cgroup_may_have_some, reclaim_cgroup,
	     .optional = !IS_ENABLED(CONFIG_MEMCG));

LATR_ORIGINAL(mem_cgroup_write);

/*
 * Version 1 of cgroups refuses a lower limit as soon as reclaim finds nothing, with no further
 * look at the usage. A drain that finds nothing does not clear us, as what latr held may have gone
 * during that reclaim.
 */
static ssize_t set_limit(struct kernfs_open_file *file, char *text, size_t length, loff_t offset)
{
	const struct latr_drain drain = { LATR_CGROUP, .memcg = latr_cgroup_of_file(file), .wait = true };
	unsigned int tries = 0;
	ssize_t result;

	/* The kernel reclaims all that is above the limit, which can take long. */
	latr_wrapper_linger();
	for (;;) {
		result = latr_original(mem_cgroup_write)(file, text, length, offset);
		if (result != -EBUSY || ++tries == LIMIT_TRIES)
			break;
		latr_drain(&drain);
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

static void drain_large_share(const nodemask_t *nodes)
{
	const struct latr_drain drain = { LATR_NODES, .nodes = nodes };
	unsigned long large = 0;
	int node;

	for_each_node_mask(node, *nodes)
		if (node_online(node))
			large += node_present_pages(node) / LARGE_SHARE * PAGE_SIZE;
	if (latr_budget_in_use() >= large && latr_holds(&drain) >= large)
		latr_drain(&drain);
}

LATR_ORIGINAL(try_to_free_pages);

static unsigned long reclaim_nodes(struct zonelist *zones, int order, gfp_t gfp,
				   const nodemask_t *nodes)
{
	const struct latr_drain drain = { LATR_NODES, .nodes = nodes ?: &cpuset_current_mems_allowed };
	unsigned long reclaimed;

	drain_large_share(drain.nodes);
	reclaimed = latr_original(try_to_free_pages)(zones, order, gfp, nodes);
	/* The allocator tries again only if it hears of progress. */
	if (!reclaimed)
		reclaimed = latr_drain(&drain) >= PAGE_SIZE && take_reprieve(AFTER_RECLAIM);
	latr_wrapper_done();
	return reclaimed;
}

static bool anything_is_held(struct ftrace_regs *regs)
{
	return latr_holds_anything() && latr_guard(RECLAIM);
}

LATR_WRAPPER(try_to_free_pages, anything_is_held, reclaim_nodes);

static void before_kswapd(const struct latr_args_balance_pgdat *args)
{
	nodemask_t node = nodemask_of_node(args->node->node_id);

	drain_large_share(&node);
}

/* Nothing fails for want of this hook, so a kernel may have inlined the function. */
LATR_PRELUDE(balance_pgdat, anything_is_held, before_kswapd, .optional = true);

LATR_ORIGINAL(out_of_memory);

/* If the domain gets memory back, report progress in place of a kill, and the caller tries again. */
static bool drain_then_kill(struct oom_control *control)
{
	const struct latr_drain drain = {
		control->memcg ? LATR_CGROUP : LATR_NODES,
		.memcg = control->memcg,
		.nodes = control->nodemask ?: &cpuset_current_mems_allowed,
		.wait = true,
	};
	bool held = drain.memcg && READ_ONCE(*latr_cgroup_hint(drain.memcg));
	bool progress = latr_drain(&drain) >= PAGE_SIZE && take_reprieve(BEFORE_KILL);

	/* The kernel looked for room just before, but the drain may have waited for a release. */
	progress = progress || (held && !latr_cgroup_lacks(drain.memcg, BIT(control->order))) ||
		   latr_original(out_of_memory)(control);
	latr_wrapper_done();
	return progress;
}

/* SysRq asks for a kill whatever the state of memory, with an order of -1. */
static bool kill_may_be_needless(struct ftrace_regs *regs)
{
	return latr_holds_anything() && latr_arg(regs, out_of_memory, control)->order != -1 &&
	       latr_guard(OOM);
}

LATR_WRAPPER(out_of_memory, kill_may_be_needless, drain_then_kill);

/* The highest cgroup that has no room for a huge page of @own, and may have held memory. */
static struct mem_cgroup *full_cgroup(struct mem_cgroup *own)
{
	struct mem_cgroup *memcg, *full = NULL;

	latr_for_each_limit(memcg, own)
		if (latr_cgroup_lacks(memcg, PTRS_PER_PTE) && READ_ONCE(*latr_cgroup_hint(memcg)))
			full = memcg;
	return full;
}

/*
 * This fault gives up on a huge page without any reclaim. khugepaged would later charge
 * a huge page on top of the small ones, which in a full cgroup brings the OOM killer.
 */
static void before_huge_fault(const struct latr_args_do_huge_pmd_anonymous_page *args)
{
	struct mem_cgroup *own = get_mem_cgroup_from_mm(args->fault->vma->vm_mm);
	const struct latr_drain drain = { LATR_CGROUP, .memcg = full_cgroup(own) };

	if (drain.memcg && latr_holds_hinted(latr_cgroup_hint(drain.memcg), &drain))
		latr_drain(&drain);
	latr_cgroup_put(own);
}

static bool huge_fault_lacks_room(struct ftrace_regs *regs)
{
	const struct vm_fault *fault = latr_arg(regs, do_huge_pmd_anonymous_page, fault);
	unsigned long start = fault->address & PMD_MASK;
	bool lacks;

	rcu_read_lock();
	lacks = start >= fault->vma->vm_start && start + PMD_SIZE <= fault->vma->vm_end &&
		full_cgroup(latr_cgroup_of(fault->vma->vm_mm));
	rcu_read_unlock();
	return lacks && latr_guard(HUGE_FAULT);
}

LATR_PRELUDE(do_huge_pmd_anonymous_page, huge_fault_lacks_room, before_huge_fault,
	     .optional = !IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE));

struct latr_symbol *const latr_pressure_symbols[] = {
	&latr_hook(try_to_free_mem_cgroup_pages),
	&latr_hook(mem_cgroup_write),
	&latr_hook(try_to_free_pages),
	&latr_hook(balance_pgdat),
	&latr_hook(out_of_memory),
	&latr_hook(do_huge_pmd_anonymous_page),
	NULL
};
