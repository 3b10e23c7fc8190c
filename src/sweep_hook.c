// SPDX-License-Identifier: GPL-2.0
/* Turn a marked flush into a state, and sweep at each tick and context switch. */
#include "base/latr.h"

#include <linux/tracepoint.h>

#include "compat/tlb/tlb.h"
#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "core/state_ring.h"
#include "core/sweep_hook.h"

DEFINE_PER_CPU(struct folio *, latr_last_large);

/*
 * The state will prove earlier recycled unmaps too, which a flush of its range
 * would miss. Then flush everything, and keep the range out of the flush log,
 * so that each target does the same.
 */
static void flush_here(struct latr_mm *record, const struct flush_tlb_info *info)
{
	unsigned long flags;

	if (likely(record->withheld.generation <= latr_quarantine_proven(&record->quarantine)) ||
	    !latr_guard(RECYCLE_PROOF)) {
		latr_tlb_flush_here(info);
		return;
	}
	local_irq_save(flags);
	latr_tlb_catch_up(smp_processor_id());
	local_irq_restore(flags);
}

/* With preemption off: do this CPU's share of the flush, and publish the rest. */
static enum latr_stat publish(struct latr_mm *record, const struct cpumask *cpus,
			      const struct flush_tlb_info *info, struct latr_flush flush)
{
	struct latr_mark *mark = &record->mark;
	unsigned long bytes = latr_mark_charge(mark);
	struct latr_state *state;

	state = latr_ring_reserve(latr_guard(BUDGET) ? bytes : 0);
	/* Under the ring's lock, so a drain that follows a pause cannot miss us. */
	if (!state || latr_holding_paused()) {
		latr_ring_cancel();
		return state ? LATR_FALLBACK_PAUSED : LATR_FALLBACK_NO_ROOM;
	}

	flush_here(record, info);
	state->targets = latr_tlb_targets(latr_ring_targets(), cpus, info);
	if (!state->targets) {
		latr_ring_cancel();
		/* Every other CPU flushes before it runs the mm, so the next flush may be small. */
		if (unlikely(record->withheld.generation))
			latr_quarantine_prove(&record->quarantine, flush.generation);
		return LATR_GO_AHEAD;
	}

	state->kind = mark->kind;
	state->record = record;
	state->start = mark->start;
	state->end = mark->end;
	state->bytes = bytes;
	state->has_large_folio = mark->cost.large;
	__this_cpu_write(latr_last_large, mark->cost.large);
	state->generation = flush.generation;
	state->frees_tables = flush.frees_tables;
	latr_mark_take_pages(mark, &state->held);
	latr_mm_note_ring(record, smp_processor_id());
	mark->generation = flush.generation;
	latr_ring_publish();
	return LATR_GO_AHEAD;
}

LATR_ORIGINAL(native_flush_tlb_multi, void, const struct cpumask *, const struct flush_tlb_info *);

static void defer_flush(const struct cpumask *cpus, const struct flush_tlb_info *info)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	struct latr_flush flush = latr_tlb_describe(info, record->mm);
	struct latr_mark *mark = &record->mark;
	enum latr_stat fallback = mark->fallback;

	if (fallback == LATR_GO_AHEAD) {
		if (mark->armed && mark->kind && flush.is_of_mm) {
			preempt_disable();
			fallback = publish(record, cpus, info, flush);
			preempt_enable();
		} else {
			fallback = LATR_FALLBACK_MID_UNMAP;
		}
	}
	mark->armed = false;
	if (fallback != LATR_GO_AHEAD) {
		latr_fall_back(fallback);
		latr_original(native_flush_tlb_multi)(cpus, info);
	}
	latr_wrapper_done();
}

static bool flush_is_marked(struct ftrace_regs *regs)
{
	return in_task() && latr_mm_marked();
}

LATR_WRAPPER(native_flush_tlb_multi, flush_is_marked, defer_flush, .hot = true);

static void sweep_at_tick(struct ftrace_regs *regs)
{
	if (__this_cpu_read(latr_sweep_due) && latr_guard(TICK))
		latr_ring_sweep();
}

LATR_OBSERVER(tick, LATR_TICK_FUNCTION, sweep_at_tick, .hot = true);

/*
 * The kernel flushes nothing between two threads of one mm. Sweeping there too
 * means that a thread never outruns its own munmap() by changing CPU.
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
