// SPDX-License-Identifier: GPL-2.0
/*
 * The core as a part: rings, sweeps, drains, epochs and the records of processes.
 * It runs while any feature does. It ties those pieces together, and drains them for what is
 * about to end: a process, a CPU, or the machine's waking hours.
 */
#include "base/latr.h"

#include <linux/cpuhotplug.h>
#include <linux/suspend.h>

#include "compat/anon.h"
#include "compat/compat.h"
#include "compat/tlb.h"
#include "core/drain.h"
#include "core/mm_record.h"
#include "core/part.h"
#include "core/policy.h"
#include "core/state_ring.h"

static bool has_record(const struct latr_on_space *exit)
{
	return latr_mm_find(exit->mm) && latr_guard(EXIT);
}

/* What the parts hold points to the record, and a parent expects a dead child's memory back. */
static void before_exit(const struct latr_on_space *exit)
{
	struct latr_mm *record = latr_mm_find(exit->mm);

	latr_drain(&(struct latr_drain){ LATR_PROCESS, .mm = exit->mm, .cpus = latr_mm_cpus(record) });
	/* A later address space may get the same mm_struct. */
	if (latr_guard(RECORD))
		latr_mm_destroy(record);
}

static struct latr_subscriber subscribers[] = { LATR_HANDLE(exit, has_record, before_exit), {} };

bool latr_suspending;

/* The kernel serialises these events, but we may have missed the first of a pair. */
static void pause_for_suspend(bool pause)
{
	if (pause && !latr_suspending) {
		/* First, as a self-test can fail from the pause on, and the drain may take long. */
		WRITE_ONCE(latr_suspending, true);
		latr_pause(LATR_ALL_KEYS);
		latr_drain_everybody();
	} else if (!pause && latr_suspending) {
		latr_resume(LATR_ALL_KEYS);
		WRITE_ONCE(latr_suspending, false);
	}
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
	latr_rings_drain(&(struct latr_drain){ LATR_EVERYBODY });
	return 0;
}

static enum cpuhp_state hotplug_state;

static int watch_machine(void)
{
	int result = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "mm/latr:dead", NULL,
					       on_cpu_dead);

	if (result < 0)
		return latr_fail(result, "cannot watch CPU hotplug (error %d)", result);
	hotplug_state = result;
	register_pm_notifier(&power_notifier);
	return 0;
}

static void unwatch_machine(void)
{
	unregister_pm_notifier(&power_notifier);
	pause_for_suspend(false);
	cpuhp_remove_state_nocalls(hotplug_state);
}

static int init_core(void)
{
	latr_epochs_init();
	return latr_rings_init();
}

static int start_core(void)
{
	int error = latr_sweeps_start();

	if (error)
		return error;
	error = watch_machine();
	if (error)
		latr_sweeps_stop();
	else
		latr_policy_calibrate();
	return error;
}

static void stop_core(void)
{
	unwatch_machine();
	latr_sweeps_stop();
}

/* The core's hooks are the last to go, so now no wrapper can begin. */
static void forget_processes(void)
{
	latr_hooks_wait();
	latr_mm_destroy_all();
}

static const struct latr_tunable tunables[] = {
	{ "budget_kb", &latr_budget_kb, 16, 1024 * 1024 },
	{ "deadline_ms", &latr_deadline_ms, 0, 10000 },
	{ "policy", &latr_policy, LATR_AUTO, LATR_ALWAYS, latr_policy_names },
	{}
};

struct latr_part latr_core_part = {
	.hooks.subscribers = LATR_SUBSCRIBERS(latr_sweep_subscribers, subscribers),
	.hooks.imports = LATR_IMPORTS(latr_platform_symbols, latr_tlb_symbols, latr_mapcount_symbols,
				      latr_selftest_symbols),
	.tunables = tunables,
	.init = init_core,
	.exit = latr_rings_exit,
	.start = start_core,
	.stop = stop_core,
	.detached = forget_processes,
	.holds = latr_rings_hold,
	.drain = latr_rings_drain,
	.show = latr_ring_show,
};
