// SPDX-License-Identifier: GPL-2.0
/*
 * The core as a part: rings, sweeps, drains, epochs and the records of processes.
 * It runs while any feature does, and only ties those pieces together.
 */
#include "base/latr.h"

#include "compat/mm/anon.h"
#include "compat/tlb/tlb.h"
#include "core/budget.h"
#include "core/core.h"
#include "core/drain/triggers.h"
#include "core/epoch.h"
#include "core/mm_record.h"
#include "core/policy.h"
#include "core/selftest.h"
#include "core/state_ring.h"
#include "core/sweep_hook.h"

static int init_core(void)
{
	latr_epochs_init();
	return latr_rings_init(latr_ring_deadline_work);
}

static int start_core(void)
{
	int error = latr_sweeps_start();

	if (error)
		return error;
	error = latr_machine_events_watch();
	if (error)
		latr_sweeps_stop();
	else
		latr_policy_calibrate();
	return error;
}

static void stop_core(void)
{
	latr_machine_events_unwatch();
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
	.hooks = LATR_TABLES(latr_hook_symbols, latr_platform_symbols, latr_tlb_symbols,
			     latr_mapcount_symbols, latr_selftest_symbols, latr_sweep_symbols,
			     latr_exit_symbols),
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
