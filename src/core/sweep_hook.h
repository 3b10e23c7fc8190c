/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_SWEEP_HOOK_H
#define LATR_SWEEP_HOOK_H

#include "compat/tlb/gather.h"
#include "base/stats.h"

/**
 * struct latr_mark - a feature's request to defer one flush of one task
 * @task: whose flushes these are, or NULL if the mark is not in use
 * @gather: what would be freed after the flush
 * @kind: of the state to publish, or NULL for recycle_flush.c
 * @start: first address that was unmapped
 * @end: first address after them
 * @cost: the memory that the state would hold
 * @armed: set just before the flush to defer; earlier ones stay real
 * @fallback: why not to defer it after all, or LATR_GO_AHEAD
 * @generation: the result: that of the deferred flush, or 0 if there is none
 * @frees_tables: for a recycled unmap, whether it detached page tables
 * @held: for a recycled unmap, its pages on their way to a bin
 */
struct latr_mark {
	struct task_struct *task;
	struct mmu_gather *gather;
	const struct latr_state_kind *kind;
	unsigned long start, end;
	struct latr_cost cost;
	bool armed;
	enum latr_stat fallback;
	u64 generation;
	bool frees_tables;
	struct latr_held held;
};

/* The large folio of this CPU's last unmap. Only ever compared. */
DECLARE_PER_CPU(struct folio *, latr_last_large);

/*
 * What to charge this CPU's budget. Its last state has paid for a large folio
 * that is unmapped piece by piece. States retire in order, so a ring holds at
 * most one folio whose payer has gone. A page is left, for the drains to see.
 */
static inline unsigned long latr_mark_charge(const struct latr_mark *mark)
{
	struct folio *large = mark->cost.large;

	if (unlikely(large) && large == this_cpu_read(latr_last_large) && !latr_on_disk(large))
		return mark->cost.bytes - folio_size(large) + PAGE_SIZE;
	return mark->cost.bytes;
}

static inline void latr_mark_take_pages(const struct latr_mark *mark, struct latr_held *held)
{
	if (latr_guard(FRAMES))
		latr_gather_take(held, mark->gather);
	else
		*held = (struct latr_held){};
}

/* Runs with interrupts off, before the kernel loads the mm of @next. */
typedef void latr_switch_probe(void *data, bool preempt, struct task_struct *prev,
			       struct task_struct *next, unsigned int prev_state);

int latr_switches_watch(latr_switch_probe *probe);
void latr_switches_unwatch(latr_switch_probe *probe);
int latr_sweeps_start(void);
void latr_sweeps_stop(void);

extern struct latr_symbol *const latr_sweep_symbols[];

#endif /* LATR_SWEEP_HOOK_H */
