// SPDX-License-Identifier: GPL-2.0
/*
 * Per-CPU rings of deferred flushes: publish and sweep.
 *
 * A state stands for one flush that other CPUs, its targets, still owe. It holds whatever
 * must not be reused before then, such as the pages of a munmap(). To publish a state, a CPU
 * appends it to its own ring and sets its bit in the inbox of each target. No IPI is sent.
 *
 * A target sweeps at its next tick or context switch. It notes the head of each ring in
 * its inbox, flushes its TLB, and then acknowledges those heads.
 *
 * The invariant: a CPU that has acknowledged a head has flushed after every state below
 * that head was published. core/ring_retire.c frees a state only on that proof, and
 * never because time has passed.
 *
 * Sequence numbers never wrap, and tail <= proven <= head.
 */
#include "base/latr.h"

#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "base/trace.h"
#include "compat/tlb/tlb.h"
#include "core/ring_layout.h"

struct workqueue_struct *latr_workqueue;

struct inbox {
	cpumask_var_t rings;
	cpumask_var_t sweeping;
};

static DEFINE_PER_CPU_ALIGNED(struct inbox, inboxes);
DEFINE_PER_CPU(bool, latr_sweep_due);
DEFINE_PER_CPU(cpumask_var_t, latr_targets);

/*
 * Lock this CPU's ring and return its next state, or NULL if @bytes do not
 * fit. Either way the caller must publish or cancel. To publish, it first
 * fills in the state and latr_ring_targets().
 */
struct latr_state *latr_ring_reserve(unsigned long bytes)
	__acquires(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&latr_rings);

	lockdep_assert_preemption_disabled();
	raw_spin_lock(&ring->lock);
	mark_busy(ring);
	return has_room(ring, bytes) ? state_at(ring, ring->head) : NULL;
}

void latr_ring_cancel(void)
	__releases(&ring->lock)
{
	raw_spin_unlock(&this_cpu_ptr(&latr_rings)->lock);
}

/* Returns whether the kernel would have sent @target an IPI for this state. */
static bool notify(struct ring *ring, int target, u64 seq, bool frees_tables)
{
	struct cpumask *inbox = per_cpu(inboxes, target).rings;
	bool news = !READ_ONCE(per_cpu(latr_sweep_due, target));

	if (!__test_and_set_bit(target, cpumask_bits(ring->waiting)))
		ring->peers[target].first = seq;
	ring->peers[target].need = seq + 1;
	if (!cpumask_test_cpu(ring->cpu, inbox) && !cpumask_test_and_set_cpu(ring->cpu, inbox))
		WRITE_ONCE(per_cpu(latr_sweep_due, target), true);
	/* The kernel's first IPI makes an idle CPU drop the address space, so it gets no second. */
	return !frees_tables || news || !latr_tlb_is_lazy(target);
}

void latr_ring_publish(void)
	__releases(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&latr_rings);
	u64 seq = ring->head;
	struct latr_state *state = state_at(ring, seq);
	bool arm = !ring->deadline_armed;
	unsigned long word, rest, spared = 0;

	lockdep_assert_held(&ring->lock);
	state->published = jiffies;
	state->pid = task_tgid_nr(current);
	latr_counter_add(state->kind->counter, 1);
	trace_latr_publish(seq, state->start, state->end, state->bytes, state->targets);

	WRITE_ONCE(ring->bytes_in, ring->bytes_in + state->bytes);
	/*
	 * Pairs with the xchg() of a sweep. If we find our bit still
	 * set in an inbox, the sweep that clears it will see this head.
	 */
	xchg(&ring->head, seq + 1);

	/* With thousands of possible CPUs, for_each_cpu() costs a call for each step. */
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		for (rest = cpumask_bits(latr_ring_targets())[word]; rest; rest &= rest - 1)
			spared += notify(ring, word * BITS_PER_LONG + __ffs(rest), seq,
					 state->frees_tables);
	latr_count_many(LATR_IPIS_AVOIDED, spared);
	ring->deadline_armed = true;
	raw_spin_unlock(&ring->lock);

	if (arm)
		mod_delayed_work(latr_workqueue, &ring->deadline, deadline_jiffies());
}

/* Snapshot, flush, acknowledge; never free. */
void latr_ring_sweep_for(int initiator)
{
	struct inbox *inbox = this_cpu_ptr(&inboxes);
	int self = smp_processor_id();
	unsigned int word;
	int cpu;

	lockdep_assert_irqs_disabled();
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

/* @at_deadline is the worker that retires a ring's states. */
int latr_rings_init(work_func_t at_deadline)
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
		INIT_DELAYED_WORK(&ring->deadline, at_deadline);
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
