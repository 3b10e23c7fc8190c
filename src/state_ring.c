// SPDX-License-Identifier: GPL-2.0
/*
 * Per-CPU rings of deferred flushes: publish and sweep. ring_retire.c does the rest.
 *
 * A CPU publishes into its own ring, and leaves its number in the inbox of
 * each target. A target sweeps: it notes the head of each ring in its inbox,
 * flushes, and acknowledges those heads. A state retires once all its targets
 * have acknowledged it. Time only decides when we interrupt a late target.
 *
 * Sequence numbers never wrap, and tail <= proven <= head.
 */
#include "base/latr.h"

#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "compat/tlb/tlb.h"
#include "core/ring_layout.h"
#include "base/trace.h"

unsigned int latr_ring_states = 512;
module_param_named(ring_states, latr_ring_states, uint, 0444);
MODULE_PARM_DESC(ring_states, "States in each CPU's ring: a power of two from 16 to 16384");

unsigned int latr_deadline_ms = 40;
struct workqueue_struct *latr_workqueue;

struct inbox {
	cpumask_var_t rings;
	cpumask_var_t sweeping;
};

DEFINE_PER_CPU_ALIGNED(struct ring, latr_rings);
static DEFINE_PER_CPU_ALIGNED(struct inbox, inboxes);
DEFINE_PER_CPU(bool, latr_sweep_due);
DEFINE_PER_CPU(cpumask_var_t, latr_targets);

/*
 * Lock this CPU's ring and return its next state, or NULL if @bytes do not
 * fit. The caller, with preemption off, fills in the state and its targets and
 * publishes, or else cancels.
 */
struct latr_state *latr_ring_reserve(unsigned long bytes)
	__acquires(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&latr_rings);

	raw_spin_lock(&ring->lock);
	return has_room(ring, bytes) ? state_at(ring, ring->head) : NULL;
}

void latr_ring_cancel(void)
	__releases(&ring->lock)
{
	raw_spin_unlock(&this_cpu_ptr(&latr_rings)->lock);
}

static void notify(struct ring *ring, int target, u64 seq)
{
	struct cpumask *inbox = per_cpu(inboxes, target).rings;

	if (!__test_and_set_bit(target, cpumask_bits(ring->waiting)))
		ring->peers[target].first = seq;
	ring->peers[target].need = seq + 1;
	if (!cpumask_test_cpu(ring->cpu, inbox) && !cpumask_test_and_set_cpu(ring->cpu, inbox))
		WRITE_ONCE(per_cpu(latr_sweep_due, target), true);
}

void latr_ring_publish(void)
	__releases(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&latr_rings);
	u64 seq = ring->head;
	struct latr_state *state = state_at(ring, seq);
	bool arm = !ring->deadline_armed;
	unsigned long word, rest;

	state->published = jiffies;
	state->pid = task_tgid_nr(current);
	latr_count(state->kind->counter);
	latr_count_many(LATR_IPIS_AVOIDED, state->targets);
	trace_latr_publish(seq, state->start, state->end, state->bytes, state->targets);

	if (unlikely(state->has_large_folio))
		WRITE_ONCE(ring->large_end, seq + 1);
	WRITE_ONCE(ring->bytes_in, ring->bytes_in + state->bytes);
	/*
	 * Pairs with the xchg() of a sweep. If we find our bit still
	 * set in an inbox, the sweep that clears it will see this head.
	 */
	xchg(&ring->head, seq + 1);

	/* With thousands of possible CPUs, for_each_cpu() costs a call for each step. */
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		for (rest = cpumask_bits(latr_ring_targets())[word]; rest; rest &= rest - 1)
			notify(ring, word * BITS_PER_LONG + __ffs(rest), seq);
	ring->deadline_armed = true;
	raw_spin_unlock(&ring->lock);

	if (arm)
		mod_delayed_work(latr_workqueue, &ring->deadline, deadline_jiffies());
}

/* Snapshot, flush, acknowledge; never free. Interrupts must be off. */
void latr_ring_sweep_for(int initiator)
{
	struct inbox *inbox = this_cpu_ptr(&inboxes);
	int self = smp_processor_id();
	unsigned int word;
	int cpu;

	__this_cpu_write(latr_sweep_due, false);
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		cpumask_bits(inbox->sweeping)[word] = xchg(&cpumask_bits(inbox->rings)[word], 0);

	for_each_cpu(cpu, inbox->sweeping) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		/* Pairs with latr_ring_publish(): the flush sees these states' generations. */
		ring->peers[self].seen = smp_load_acquire(&ring->head);
	}

	if (latr_guard(PROOF))
		latr_tlb_catch_up(initiator);

	for_each_cpu(cpu, inbox->sweeping) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
		struct peer *peer = &ring->peers[self];

		/* Pairs with latr_ring_collect_proof(): the flush comes before any freeing. */
		smp_store_release(&peer->acked, peer->seen);
		WRITE_ONCE(ring->acknowledged, true);
		trace_latr_sweep(cpu, peer->seen);
	}
	latr_count(LATR_SWEEPS);
}

void latr_ring_sweep(void)
{
	latr_ring_sweep_for(smp_processor_id());
}

static bool allocate_ring(int cpu)
{
	struct inbox *inbox = per_cpu_ptr(&inboxes, cpu);
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	int node = cpu_to_node(cpu);

	ring->states = kvzalloc_node(latr_ring_states * sizeof(*ring->states), GFP_KERNEL, node);
	ring->peers = kvzalloc_node(nr_cpu_ids * sizeof(*ring->peers), GFP_KERNEL, node);
	return ring->states && ring->peers &&
	       zalloc_cpumask_var_node(&ring->waiting, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&per_cpu(latr_targets, cpu), GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&ring->late, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&inbox->rings, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&inbox->sweeping, GFP_KERNEL, node);
}

int latr_rings_init(void)
{
	bool allocated = true;
	int cpu;

	if (!is_power_of_2(latr_ring_states) || latr_ring_states < 16 || latr_ring_states > 16384)
		return latr_fail(-EINVAL, "ring_states must be a power of two from 16 to 16384");

	/* Unbound, so that a busy or isolated CPU cannot keep its own pages held. */
	latr_workqueue = alloc_workqueue("latr", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!latr_workqueue)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		ring->cpu = cpu;
		raw_spin_lock_init(&ring->lock);
		spin_lock_init(&ring->reaper);
		INIT_DELAYED_WORK(&ring->deadline, latr_ring_deadline_work);
		allocated = allocated && allocate_ring(cpu);
	}
	if (allocated)
		return 0;
	latr_rings_exit();
	return -ENOMEM;
}

/* The rings must be empty, and no sweep may be running. */
void latr_rings_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct inbox *inbox = per_cpu_ptr(&inboxes, cpu);
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		cancel_delayed_work_sync(&ring->deadline);
		WARN_ON(ring->head != ring->tail);
		kvfree(ring->states);
		kvfree(ring->peers);
		free_cpumask_var(ring->waiting);
		free_cpumask_var(per_cpu(latr_targets, cpu));
		free_cpumask_var(ring->late);
		free_cpumask_var(inbox->rings);
		free_cpumask_var(inbox->sweeping);
	}
	destroy_workqueue(latr_workqueue);
}
