// SPDX-License-Identifier: GPL-2.0
/* Drains for what is about to end: a process, a CPU, or the machine's waking hours. */
#include "base/latr.h"

#include <linux/cpuhotplug.h>
#include <linux/suspend.h>

#include "core/drain/drain.h"
#include "core/drain/triggers.h"
#include "core/mm_record.h"
#include "core/state_ring.h"

/* What the parts hold points to the record, and a parent expects a dead child's memory back. */
static void before_exit(const struct latr_args_exit_mmap *args)
{
	struct latr_mm *record = latr_mm_find(args->mm);

	if (!latr_guard(EXIT))
		return;
	latr_drain(&(struct latr_drain){ LATR_PROCESS, .mm = args->mm, .cpus = latr_mm_cpus(record) });
	/* A later address space may get the same mm_struct. */
	if (latr_guard(RECORD))
		latr_mm_destroy(record);
}

static bool has_record(struct ftrace_regs *regs)
{
	return latr_mm_find(latr_arg(regs, exit_mmap, mm));
}

LATR_PRELUDE(exit_mmap, has_record, before_exit);

struct latr_symbol *const latr_exit_symbols[] = { &latr_hook(exit_mmap), NULL };

static bool paused_for_suspend;

/* The kernel serialises these events, but we may have missed the first of a pair. */
static void pause_for_suspend(bool pause)
{
	if (pause && !paused_for_suspend) {
		latr_pause(LATR_ALL_KEYS);
		latr_drain_everybody();
	} else if (!pause && paused_for_suspend) {
		latr_resume(LATR_ALL_KEYS);
	}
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
	latr_rings_drain(&(struct latr_drain){ LATR_EVERYBODY });
	return 0;
}

static enum cpuhp_state hotplug_state;

int latr_machine_events_watch(void)
{
	int result = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "mm/latr:dead", NULL,
					       on_cpu_dead);

	if (result < 0)
		return latr_fail(result, "cannot watch CPU hotplug (error %d)", result);
	hotplug_state = result;
	register_pm_notifier(&power_notifier);
	return 0;
}

void latr_machine_events_unwatch(void)
{
	unregister_pm_notifier(&power_notifier);
	pause_for_suspend(false);
	cpuhp_remove_state_nocalls(hotplug_state);
}
