/* SPDX-License-Identifier: GPL-2.0 */
/* Publishing a state, and getting its memory back. state_ring.c defines the terms. */
#ifndef LATR_STATE_RING_H
#define LATR_STATE_RING_H

#include <linux/cpumask.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>

#include "base/stats.h"
#include "compat/tlb/gather.h"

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
	const struct latr_counter *counter;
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

int latr_rings_init(work_func_t at_deadline);
void latr_rings_exit(void);

void latr_ring_make_room(unsigned long bytes);
struct latr_state *latr_ring_reserve(unsigned long bytes);
void latr_ring_publish(void);
void latr_ring_cancel(void);

void latr_ring_sweep(void);

unsigned long latr_rings_hold(const struct latr_drain *drain);
unsigned long latr_rings_drain(const struct latr_drain *drain);
void latr_ring_deadline_work(struct work_struct *work);
void latr_rings_reset_deadlines(void);
void latr_ring_show(struct seq_file *out, int cpu);

#endif /* LATR_STATE_RING_H */
