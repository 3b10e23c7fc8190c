// SPDX-License-Identifier: GPL-2.0
/*
 * The two ends of a deferred flush: where the kernel would send its IPIs, and where a
 * target flushes by itself.
 *
 * Every shootdown passes native_flush_tlb_multi(). If the task that asks for it has
 * claimed its flushes in its record, the flush goes to whoever made that claim, who can
 * publish a state in its place. Any other flush is only counted.
 *
 * A CPU sweeps, as state_ring.c describes, at each tick and at each context switch.
 */
#include "base/latr.h"

#include <linux/tracepoint.h>

#include "compat/hooks/hook.h"
#include "compat/tlb/tlb.h"
#include "core/mm_record.h"
#include "core/state_ring.h"
#include "core/sweep_hook.h"

LATR_ORIGINAL(native_flush_tlb_multi);

static __always_inline void count_kernel_flush(const struct cpumask *cpus,
					       const struct flush_tlb_info *info)
{
	unsigned int ipis = latr_tlb_count_ipis(cpus, info);

	if (ipis)
		latr_count_kernel_ipis(ipis);
}

/* Deferring a flush must not defer the kernel's upkeep of mm_cpumask(). */
static noinline void trim(const struct cpumask *cpus, const struct flush_tlb_info *info,
			  struct mm_struct *mm)
{
	unsigned int ipis;

	preempt_disable();
	ipis = latr_tlb_departed(latr_ring_targets(), cpus, mm);
	if (ipis) {
		latr_count_force(LATR_FORCED_TRIM, ipis);
		latr_original(native_flush_tlb_multi)(latr_ring_targets(), latr_tlb_trimming(info));
	}
	preempt_enable();
}

static void defer_flush(const struct cpumask *cpus, const struct flush_tlb_info *info)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	struct latr_flush flush = latr_tlb_describe(info);
	enum latr_stat fallback = LATR_NOT_OURS;

	if (likely(flush.mm == record->mm && !flush.is_own))
		fallback = record->take_flush(record, cpus, info);
	if (unlikely(fallback != LATR_GO_AHEAD)) {
		latr_fall_back(fallback);
		count_kernel_flush(cpus, info);
		latr_original(native_flush_tlb_multi)(cpus, info);
	} else if (unlikely(flush.trims) && latr_guard(TRIM)) {
		trim(cpus, info, flush.mm);
	}
	latr_wrapper_done();
}

static bool flush_is_claimed(struct ftrace_regs *regs)
{
	if (in_task() && latr_mm_deferring())
		return true;
	count_kernel_flush(latr_arg(regs, native_flush_tlb_multi, cpus),
			   latr_arg(regs, native_flush_tlb_multi, info));
	return false;
}

LATR_WRAPPER(native_flush_tlb_multi, flush_is_claimed, defer_flush, .hot = true,
	     .called_locally = true);

static void sweep_at_tick(struct ftrace_regs *regs)
{
	if (__this_cpu_read(latr_sweep_due) && latr_guard(TICK))
		latr_ring_sweep();
}

LATR_OBSERVER(tick, sweep_at_tick, .hot = true);

/*
 * The kernel flushes nothing when it switches between two threads of one process.
 * A thread that has called munmap() and then moves to a target CPU would so find its
 * old translations there. Sweeping at the switch makes sure that it faults.
 */
static void sweep_at_switch(void *data, bool preempt, struct task_struct *prev,
			    struct task_struct *next, unsigned int prev_state)
{
	if (__this_cpu_read(latr_sweep_due) && latr_guard(SWITCH))
		latr_ring_sweep();
}

LATR_DATA(__tracepoint_sched_switch);

struct latr_symbol *const latr_sweep_symbols[] = {
	&latr_hook(native_flush_tlb_multi),
	&latr_hook(tick),
	&latr_symbol(__tracepoint_sched_switch),
	NULL
};

static struct tracepoint *switch_tracepoint(void)
{
	return (struct tracepoint *)latr_symbol(__tracepoint_sched_switch).address;
}

int latr_switches_watch(latr_switch_probe *probe)
{
	int error = tracepoint_probe_register(switch_tracepoint(), probe, NULL);

	return error ? latr_fail(error, "cannot attach to sched_switch (error %d)", error) : 0;
}

void latr_switches_unwatch(latr_switch_probe *probe)
{
	tracepoint_probe_unregister(switch_tracepoint(), probe, NULL);
	tracepoint_synchronize_unregister();
}

int latr_sweeps_start(void)
{
	return latr_switches_watch(sweep_at_switch);
}

void latr_sweeps_stop(void)
{
	latr_switches_unwatch(sweep_at_switch);
}
