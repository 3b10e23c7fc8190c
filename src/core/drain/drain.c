// SPDX-License-Identifier: GPL-2.0
/*
 * Give held pages back before anything can fail because of them. A held page
 * is still charged, and has a reference that looks like a pin.
 */
#include "base/latr.h"

#include <linux/cpuhotplug.h>
#include <linux/fcntl.h>
#include <linux/jiffies.h>
#include <linux/memcontrol.h>
#include <linux/migrate_mode.h>
#include <linux/oom.h>
#include <linux/suspend.h>

#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "migrate.h"
#include "recycle/recycle_bin.h"
#include "core/state_ring.h"
#include "park/unpark.h"

#define OOM_PAUSE HZ

LATR_DATA(lru_disable_count);

static atomic_t pauses;
static u64 oom_pause_end;
static bool paused_for_suspend;
static enum cpuhp_state hotplug_state;

/* Whether to hold nothing for now. The kernel's own count spans each migration. */
bool latr_holding_paused(void)
{
	const atomic_t *migrations = (atomic_t *)latr_symbol(lru_disable_count).address;

	return atomic_read(&pauses) || (atomic_read(migrations) && latr_guard(MIGRATE)) ||
	       time_before64(get_jiffies_64(), READ_ONCE(oom_pause_end));
}

static unsigned long drain(void)
{
	return latr_rings_drain(cpu_possible_mask) + latr_bins_drain(true);
}

/* Nothing is held from here until latr_resume_holding(). */
void latr_pause_holding(void)
{
	atomic_inc(&pauses);
	drain();
}

void latr_resume_holding(void)
{
	atomic_dec(&pauses);
}

LATR_ORIGINAL(shrink_node, void, pg_data_t *, void *);

static void drain_then_reclaim(pg_data_t *node, void *scan_control)
{
	latr_rings_try_drain();
	latr_features_shed(false);
	latr_original(shrink_node)(node, scan_control);
	latr_wrapper_done();
}

static bool reclaim_needs_drain(struct ftrace_regs *regs)
{
	return (latr_rings_held_bytes() || latr_budget_retained()) && latr_guard(RECLAIM);
}

LATR_WRAPPER(shrink_node, reclaim_needs_drain, drain_then_reclaim);

LATR_ORIGINAL(out_of_memory, bool, struct oom_control *);

/*
 * Report progress instead of killing, so that the caller tries again with
 * nothing held. The pause keeps a busy unmapper from putting off a kill that
 * is due.
 */
static bool drain_then_kill(struct oom_control *control)
{
	bool sysrq = control->order == -1;
	u64 now = get_jiffies_64();
	bool progress;

	/* The worker may have freed our pages since the caller last tried. */
	progress = time_after_eq64(now, READ_ONCE(oom_pause_end));
	WRITE_ONCE(oom_pause_end, now + OOM_PAUSE);
	progress |= drain() > 0;
	progress |= latr_features_shed(true);
	if (!progress || sysrq)
		progress = latr_original(out_of_memory)(control);
	latr_wrapper_done();
	return progress;
}

static bool oom_needs_drain(struct ftrace_regs *regs)
{
	return latr_guard(RECLAIM);
}

LATR_WRAPPER(out_of_memory, oom_needs_drain, drain_then_kill);

LATR_ORIGINAL(lru_cache_disable, void, void);

/* The start of migration, CMA allocation and memory hot-remove. */
static void drain_then_migrate(void)
{
	latr_pause_holding();
	latr_original(lru_cache_disable)();
	latr_resume_holding();
	latr_wrapper_done();
}

static bool migration_needs_drain(struct ftrace_regs *regs)
{
	return latr_guard(MIGRATE);
}

LATR_WRAPPER(lru_cache_disable, migration_needs_drain, drain_then_migrate);

LATR_ORIGINAL(migrate_pages, int, struct list_head *, void *, void *, unsigned long,
	      enum migrate_mode, int, unsigned int *);

/* A function has one hook, so this one serves the migrate feature too. */
static int prepare_then_move(struct list_head *pages, void *allocate, void *release,
			     unsigned long private, enum migrate_mode mode, int reason,
			     unsigned int *moved)
{
	int result;

	if (reason == MR_LONGTERM_PIN)
		latr_pause_holding();
	else
		latr_migrate_park(pages);
	result = latr_original(migrate_pages)(pages, allocate, release, private, mode, reason, moved);
	if (reason == MR_LONGTERM_PIN)
		latr_resume_holding();
	else
		latr_unpark_list(pages);
	latr_wrapper_done();
	return result;
}

/* The migration for a pin must succeed, and yet does not start with lru_cache_disable(). */
static bool move_concerns_us(struct ftrace_regs *regs)
{
	int reason = latr_arg(regs, 5);

	return (reason == MR_LONGTERM_PIN && latr_guard(PIN)) || latr_migrate_parks(reason);
}

LATR_WRAPPER(migrate_pages, move_concerns_us, prepare_then_move);

#if defined(CONFIG_TRANSPARENT_HUGEPAGE) && defined(CONFIG_MEMCG)
LATR_ORIGINAL(do_huge_pmd_anonymous_page, vm_fault_t, struct vm_fault *);

/*
 * This gives up without reclaim. khugepaged would later charge a huge page on
 * top of the small ones, which in a full cgroup brings the OOM killer.
 */
static vm_fault_t drain_then_fault(struct vm_fault *fault)
{
	vm_fault_t result;

	drain();
	result = latr_original(do_huge_pmd_anonymous_page)(fault);
	latr_wrapper_done();
	return result;
}

static bool cgroup_lacks(struct mm_struct *mm, unsigned long pages)
{
	const struct page_counter *counter;
	struct mem_cgroup *memcg;
	bool lacks = false;

	rcu_read_lock();
	memcg = mem_cgroup_disabled() ? NULL : mem_cgroup_from_task(rcu_dereference(mm->owner));
	for (counter = memcg ? &memcg->memory : NULL; counter; counter = counter->parent)
		lacks |= atomic_long_read(&counter->usage) + pages > READ_ONCE(counter->max);
	rcu_read_unlock();
	return lacks;
}

static bool huge_fault_needs_drain(struct ftrace_regs *regs)
{
	const struct vm_fault *fault = (void *)latr_arg(regs, 0);
	unsigned long start = fault->address & PMD_MASK;

	return start >= fault->vma->vm_start && start + PMD_SIZE <= fault->vma->vm_end &&
	       cgroup_lacks(fault->vma->vm_mm, HPAGE_PMD_NR) && latr_rings_held_bytes() &&
	       latr_guard(HUGE_FAULT);
}

LATR_WRAPPER(do_huge_pmd_anonymous_page, huge_fault_needs_drain, drain_then_fault);
#endif

#ifdef CONFIG_MEMORY_FAILURE
LATR_ORIGINAL(soft_offline_page, int, unsigned long, int);

static int drain_then_offline(unsigned long pfn, int flags)
{
	int result;

	latr_pause_holding();
	result = latr_original(soft_offline_page)(pfn, flags);
	latr_resume_holding();
	latr_wrapper_done();
	return result;
}

static bool offlining_needs_drain(struct ftrace_regs *regs)
{
	return latr_guard(OFFLINE);
}

LATR_WRAPPER(soft_offline_page, offlining_needs_drain, drain_then_offline);
#endif

LATR_ORIGINAL(lru_add_drain_all, void, void);

static bool lru_needs_drain(struct ftrace_regs *regs)
{
	return latr_rings_pending() && latr_guard(LRU);
}

/* How the kernel shakes off stray references, as for POSIX_FADV_DONTNEED. May sleep. */
void latr_lru_add_drain_all(void)
{
	if (lru_needs_drain(NULL))
		drain();
	latr_original(lru_add_drain_all)();
}

static void drain_with_lru(void)
{
	latr_lru_add_drain_all();
	latr_wrapper_done();
}

LATR_WRAPPER(lru_add_drain_all, lru_needs_drain, drain_with_lru);

LATR_ORIGINAL(memfd_fcntl, long, struct file *, unsigned int, unsigned long);

static long drain_then_seal(struct file *file, unsigned int command, unsigned long seals)
{
	long result;

	latr_pause_holding();
	result = latr_original(memfd_fcntl)(file, command, seals);
	latr_resume_holding();
	latr_wrapper_done();
	return result;
}

/* F_SEAL_WRITE waits for stray references, and F_SEAL_EXEC can imply it. */
static bool seal_needs_drain(struct ftrace_regs *regs)
{
	return (unsigned int)latr_arg(regs, 1) == F_ADD_SEALS &&
	       (latr_arg(regs, 2) & ~(F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW)) && latr_guard(SEAL);
}

LATR_WRAPPER(memfd_fcntl, seal_needs_drain, drain_then_seal);

struct latr_symbol *const latr_drain_symbols[] = {
	&latr_hook(shrink_node),
	&latr_hook(out_of_memory),
	&latr_hook(lru_cache_disable),
	&latr_hook(migrate_pages),
#if defined(CONFIG_TRANSPARENT_HUGEPAGE) && defined(CONFIG_MEMCG)
	&latr_hook(do_huge_pmd_anonymous_page),
#endif
#ifdef CONFIG_MEMORY_FAILURE
	&latr_hook(soft_offline_page),
#endif
	&latr_hook(lru_add_drain_all),
	&latr_hook(memfd_fcntl),
	&latr_symbol(lru_disable_count),
	NULL
};

/* The kernel serialises these events, but we may have missed the first of a pair. */
static void pause_for_suspend(bool pause)
{
	if (pause && !paused_for_suspend)
		latr_pause_holding();
	else if (!pause && paused_for_suspend)
		latr_resume_holding();
	paused_for_suspend = pause;
}

static int on_power_event(struct notifier_block *block, unsigned long event, void *data)
{
	pause_for_suspend(event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
			  event == PM_RESTORE_PREPARE);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = on_power_event };

/* A dead CPU never sweeps, and would keep its publishers waiting for the deadline. */
static int on_cpu_dead(unsigned int cpu)
{
	drain();
	return 0;
}

int latr_drains_start(void)
{
	int result = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "mm/latr:dead", NULL,
					       on_cpu_dead);

	if (result < 0)
		return latr_fail(result, "cannot watch CPU hotplug (error %d)", result);
	hotplug_state = result;
	register_pm_notifier(&power_notifier);
	return 0;
}

void latr_drains_stop(void)
{
	unregister_pm_notifier(&power_notifier);
	pause_for_suspend(false);
	cpuhp_remove_state_nocalls(hotplug_state);
}
