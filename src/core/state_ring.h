/* SPDX-License-Identifier: GPL-2.0 */
/* Publishing a state, getting its memory back, and the budget. state_ring.c defines the terms. */
#ifndef LATR_STATE_RING_H
#define LATR_STATE_RING_H

#include <linux/cpumask.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>

#include "base/stats.h"
#include "compat/gather.h"
#include "hooks/hooks.h"

struct latr_drain;
struct latr_state;
struct seq_file;

/**
 * struct latr_state_kind - what the states of one publisher have in common
 * @name: the reason that debugfs shows
 * @counter: counts these states as they are published
 * @release: gives up what @nr consecutive states held. It runs under a spinlock_t
 */
struct latr_state_kind {
	const char *name;
	enum latr_stat counter;
	void (*release)(struct latr_state *states, unsigned int nr);
};

/**
 * struct latr_state - a flush that other CPUs still owe, and what must wait for it
 * @kind: who published it
 * @mm: the address space. The publisher keeps it from being freed
 * @owner: for @kind->release
 * @start: the first address, for debugfs and tracing
 * @end: the first address after the range
 * @generation: that of the flush
 * @published: in jiffies
 * @pid: for debugfs
 * @bytes: what it costs the budget
 * @targets: how many CPUs owed the flush at first
 * @frees_tables: whether page tables were detached, so that idle CPUs are targets too
 * @of_file: whether the page cache may keep some of its pages
 * @held: the pages and tables to free
 */
struct latr_state {
	const struct latr_state_kind *kind;
	struct mm_struct *mm;
	void *owner;
	unsigned long start, end;
	u64 generation;
	unsigned long published;
	pid_t pid;
	unsigned int bytes;
	u16 targets;
	bool frees_tables, of_file;
	struct latr_held held;
};

extern unsigned int latr_deadline_ms;
extern struct workqueue_struct *latr_workqueue;

/* Whether some ring waits for this CPU: all that a tick reads when nothing is pending. */
DECLARE_PER_CPU(bool, latr_sweep_due);

DECLARE_PER_CPU(cpumask_var_t, latr_targets);

/* This CPU's mask for the targets of a flush. It is the caller's while preemption is off. */
static inline struct cpumask *latr_ring_targets(void)
{
	return this_cpu_cpumask_var_ptr(latr_targets);
}

int latr_rings_init(void);
void latr_rings_exit(void);

void latr_ring_make_room(unsigned long bytes);
void latr_budget_evict(unsigned long bytes);
void latr_ring_tidy(void);
struct latr_state *latr_ring_reserve(unsigned long bytes);
void latr_ring_publish(void);
void latr_ring_cancel(void);

void latr_ring_sweep(void);

/* sweep_hook.c */
int latr_sweeps_start(void);
void latr_sweeps_stop(void);
extern struct latr_subscriber latr_sweep_subscribers[];

unsigned long latr_rings_hold(const struct latr_drain *drain);
unsigned long latr_rings_drain(const struct latr_drain *drain);
void latr_rings_reset_deadlines(void);
void latr_ring_show(struct seq_file *out, int cpu);

/*
 * The budget is the most memory that latr keeps for one CPU.
 *
 * The states in that CPU's ring may use all of it. Parts that keep pages outside the
 * ring draw on an account. The first two are each limited to a fraction of the budget, so that
 * no use can shut out another.
 */
enum latr_account {
	LATR_MAPPED_PAGES,	/* still mapped, where the kernel would have no page */
	LATR_UNMAPPED_PAGES,	/* unmapped, and with no state that would retire them */
	LATR_KEPT_FRAMES,	/* as good as free, so they get only what is spare, and yield that on demand */
	LATR_NR_ACCOUNTS
};

extern unsigned int latr_budget_kb;

/* Every CPU whose budget is in use, and some whose budget was. Drains visit no others. */
extern struct cpumask latr_busy_cpus;

static inline unsigned long latr_budget(void)
{
	return READ_ONCE(latr_budget_kb) * 1024UL;
}

/* Unmapped pages may stay for good, so their limit leaves a quarter to the other account. */
static inline unsigned long latr_account_limit(enum latr_account account)
{
	return latr_budget() / 4 * (account == LATR_MAPPED_PAGES ? 2 : 3);
}

bool latr_budget_take(int cpu, enum latr_account account, unsigned long bytes);
unsigned long latr_budget_take_spare(int cpu, unsigned long bytes);
void latr_budget_give_back(int cpu, enum latr_account account, unsigned long bytes);

/* Sums over the machine. */
u64 latr_gauge_pending_states(void);
u64 latr_gauge_held_bytes(void);
u64 latr_gauge_retained_bytes(void);
u64 latr_gauge_kept_bytes(void);

/* epoch.c, whose states stand for the flush of parked PTEs */

struct latr_epoch;

struct latr_epoch *latr_epoch_join(struct mm_struct *mm);
void latr_epoch_leave(struct latr_epoch *epoch);
void latr_epoch_publish(struct latr_epoch *epoch, const struct latr_state_kind *kind,
			unsigned long start, unsigned long end);
void latr_epoch_release(struct latr_state *states, unsigned int nr);
bool latr_other_flush_pending(struct mm_struct *mm);

/* These two use @mm only as a key, so it may be gone. */
bool latr_epoch_is_open(const struct mm_struct *mm);
bool latr_epoch_settle(const struct mm_struct *mm);

void latr_epochs_init(void);
void latr_epochs_drain(void);

#endif /* LATR_STATE_RING_H */
