// SPDX-License-Identifier: GPL-2.0
/* The retiring side of a ring: collect the proof, force it if need be, and free. */
#include "base/latr.h"

#include <linux/smp.h>

#include "core/ring_layout.h"
#include "base/trace.h"

/* The most states that one munmap() retires for others, to bound its latency. */
#define RETIRE_BATCH 64
/* A batch ends early once it holds this much. */
#define RETIRE_BYTES SZ_2M

/*
 * Advance @ring->proven to the oldest state that some target still owes, and
 * note those targets in @ring->late. Returns the head that this applies to.
 */
u64 latr_ring_collect_proof(struct ring *ring)
{
	u64 head, proven;
	int cpu;

	WRITE_ONCE(ring->acknowledged, false);
	raw_spin_lock(&ring->lock);
	head = ring->head;
	proven = head;
	for_each_cpu(cpu, ring->waiting) {
		struct peer *peer = &ring->peers[cpu];
		/* Pairs with latr_ring_sweep_for(). */
		u64 acked = smp_load_acquire(&peer->acked);
		u64 owed = max(acked, peer->first);

		if (owed >= peer->need)
			__cpumask_clear_cpu(cpu, ring->waiting);
		else
			proven = min(proven, owed);
	}
	cpumask_copy(ring->late, ring->waiting);
	raw_spin_unlock(&ring->lock);

	WRITE_ONCE(ring->proven, max(ring->proven, proven));
	return head;
}

static void sweep_on_request(void *initiator)
{
	latr_ring_sweep_for((long)initiator);
}

/* Prove everything published so far, with one IPI to each late target. */
static void force_proof(struct ring *ring, enum latr_stat reason)
{
	u64 head = latr_ring_collect_proof(ring);
	int cpu;

	if (cpumask_empty(ring->late))
		return;

	preempt_disable();
	latr_count_force(reason, cpumask_weight(ring->late) -
				 cpumask_test_cpu(smp_processor_id(), ring->late));
	on_each_cpu_mask(ring->late, sweep_on_request, (void *)(long)smp_processor_id(), true);
	preempt_enable();

	/* An offline target got no IPI. It starts afresh, so it owes nothing. */
	raw_spin_lock(&ring->lock);
	for_each_cpu(cpu, ring->late)
		ring->peers[cpu].first = max(ring->peers[cpu].first, head);
	raw_spin_unlock(&ring->lock);
	WRITE_ONCE(ring->proven, head);
}

/*
 * Release up to @limit proven states, and return the bytes that they held.
 * Between batches the reaper lock may be dropped, and others may carry on.
 */
static unsigned long retire(struct ring *ring, unsigned int limit)
{
	u64 end = min(ring->proven, ring->tail + limit);
	unsigned long total = 0;

	while (ring->tail < end) {
		struct latr_state *first = state_at(ring, ring->tail);
		unsigned int most = min_t(u64, end - ring->tail,
					  ring->states + latr_ring_states - first);
		unsigned long bytes = 0;
		unsigned int nr;

		for (nr = 0; nr < min_t(unsigned int, most, RETIRE_BATCH); nr++) {
			if (first[nr].kind != first->kind || bytes >= RETIRE_BYTES)
				break;
			bytes += first[nr].bytes;
		}
		first->kind->release(first, nr);

		/* Pairs with held_bytes(). */
		smp_store_release(&ring->bytes_out, ring->bytes_out + bytes);
		/* Pairs with has_slot(). */
		smp_store_release(&ring->tail, ring->tail + nr);
		latr_count_many(LATR_RETIRED, nr);
		trace_latr_retire(ring->cpu, ring->tail);
		total += bytes;
		cond_resched_lock(&ring->reaper);
	}
	return total;
}

/* Jiffies until the oldest state of a ring that is not empty becomes overdue. */
static unsigned long time_left(struct ring *ring)
{
	unsigned long age = jiffies - state_at(ring, ring->tail)->published;

	return deadline_jiffies() - min(age, deadline_jiffies());
}

/* Set the timer for the oldest state; with none, leave it to the next publisher. */
static void rearm_deadline(struct ring *ring)
{
	bool pending;

	raw_spin_lock(&ring->lock);
	pending = ring->tail != ring->head;
	ring->deadline_armed = pending;
	raw_spin_unlock(&ring->lock);
	if (pending)
		mod_delayed_work(latr_workqueue, &ring->deadline, time_left(ring));
}

void latr_ring_deadline_work(struct work_struct *work)
{
	struct ring *ring = container_of(to_delayed_work(work), struct ring, deadline);
	u64 head;

	spin_lock(&ring->reaper);
	head = latr_ring_collect_proof(ring);
	retire(ring, latr_ring_states);
	if (ring->tail < head && !time_left(ring) && latr_guard(DEADLINE)) {
		force_proof(ring, LATR_FORCED_DEADLINE);
		retire(ring, latr_ring_states);
	}
	if (latr_guard(DEADLINE))
		rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

static bool may_retire(struct ring *ring)
{
	return READ_ONCE(ring->acknowledged) || READ_ONCE(ring->tail) != READ_ONCE(ring->proven);
}

static noinline void make_room(struct ring *ring, unsigned long bytes)
{
	if (may_retire(ring) && spin_trylock(&ring->reaper)) {
		latr_ring_collect_proof(ring);
		if (retire(ring, RETIRE_BATCH) && ring->tail == ring->proven)
			rearm_deadline(ring);
		spin_unlock(&ring->reaper);
	}
	if (likely(has_room(ring, bytes)))
		return;

	spin_lock(&ring->reaper);
	latr_ring_collect_proof(ring);
	retire(ring, latr_ring_states);
	if (!has_room(ring, bytes)) {
		force_proof(ring, has_slot(ring) ? LATR_FORCED_BUDGET : LATR_FORCED_RING_FULL);
		retire(ring, latr_ring_states);
	}
	rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

/*
 * Before publishing @bytes: retire what is proven, and force the rest if they
 * still do not fit. A busy publisher thus keeps the worker asleep. May sleep.
 */
void latr_ring_make_room(unsigned long bytes)
{
	struct ring *ring = raw_cpu_ptr(&latr_rings);

	if (unlikely(may_retire(ring) || !has_room(ring, bytes)))
		make_room(ring, bytes);
}

static unsigned long drain_and_unlock(struct ring *ring)
	__releases(&ring->reaper)
{
	unsigned long bytes;

	force_proof(ring, LATR_FORCED_DRAIN);
	bytes = retire(ring, latr_ring_states);
	spin_unlock(&ring->reaper);
	return bytes;
}

/*
 * Retire all that these CPUs' rings hold, a state being published now
 * included, and return the bytes released. May sleep.
 */
unsigned long latr_rings_drain(const struct cpumask *cpus)
{
	unsigned long bytes = 0;
	int cpu;

	for_each_cpu(cpu, cpus) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		spin_lock(&ring->reaper);
		bytes += drain_and_unlock(ring);
	}
	return bytes;
}

/* Drain, but pass over a ring that another task is retiring. */
void latr_rings_try_drain(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		if (spin_trylock(&ring->reaper))
			drain_and_unlock(ring);
	}
}

/* After a change of budget or deadline: drain, and let go of the old timers. */
void latr_rings_restart(void)
{
	int cpu;

	latr_rings_drain(cpu_possible_mask);
	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		spin_lock(&ring->reaper);
		rearm_deadline(ring);
		spin_unlock(&ring->reaper);
	}
}
