/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_STATE_RING_H
#define LATR_STATE_RING_H

#include <linux/cpumask.h>
#include <linux/percpu.h>

#include "compat/tlb/gather.h"
#include "base/stats.h"

struct latr_state;

/**
 * struct latr_state_kind - what a feature's states have in common
 * @name: the reason that debugfs shows
 * @counter: counts these states as they are published
 * @release: gives up what @nr consecutive states held; runs under a spinlock_t
 */
struct latr_state_kind {
	const char *name;
	enum latr_stat counter;
	void (*release)(struct latr_state *states, unsigned int nr);
};

/* A flush that other CPUs still owe, and what must wait for it. */
struct latr_state {
	const struct latr_state_kind *kind;
	union {
		struct latr_mm *record;
		struct latr_epoch *epoch;
	};
	unsigned long start, end;
	u64 generation;
	unsigned long published;	/* jiffies */
	pid_t pid;
	unsigned int bytes;
	u16 targets;
	bool frees_tables, has_large_folio;
	struct latr_held held;
};

extern unsigned int latr_budget_kb, latr_deadline_ms;
extern struct workqueue_struct *latr_workqueue;

/* Whether some ring waits for this CPU: all that an idle sweep reads. */
DECLARE_PER_CPU(bool, latr_sweep_due);

DECLARE_PER_CPU(cpumask_var_t, latr_targets);

/* The targets of the state that this CPU has reserved. */
static inline struct cpumask *latr_ring_targets(void)
{
	return this_cpu_cpumask_var_ptr(latr_targets);
}

static inline unsigned long latr_budget(void)
{
	return READ_ONCE(latr_budget_kb) * 1024UL;
}

/* A bin may stay full for good, and a purge cannot empty it: leave that a quarter. */
static inline unsigned long latr_recycle_limit(void)
{
	return latr_budget() / 4 * 3;
}

bool latr_budget_fits(int cpu, unsigned long bytes);
bool latr_budget_take(int cpu, unsigned long bytes, unsigned long limit);
void latr_budget_give_back(int cpu, unsigned long bytes);
u64 latr_budget_retained(void);
bool latr_budget_set_recycled(int cpu, unsigned long bytes);

int latr_rings_init(void);
void latr_rings_exit(void);

void latr_ring_make_room(unsigned long bytes);
struct latr_state *latr_ring_reserve(unsigned long bytes);
void latr_ring_publish(void);
void latr_ring_cancel(void);

void latr_ring_sweep(void);
unsigned long latr_rings_drain(const struct cpumask *rings);
void latr_rings_try_drain(void);
void latr_rings_restart(void);

u64 latr_rings_pending(void);
bool latr_rings_have_states(void);
bool latr_rings_have_large_folios(void);
u64 latr_rings_held_bytes(void);

#endif /* LATR_STATE_RING_H */
