// SPDX-License-Identifier: GPL-2.0
/*
 * The retiring side of a ring: collect the proof, force it if need be, and free.
 *
 * A state is proven once each of its targets has acknowledged a sweep that began after
 * the state was published. To retire a state is to free what it held. Only proven
 * states retire, oldest first.
 *
 * The next publisher on the ring normally does that, and otherwise a worker does. A target
 * that is idle or has no tick may never sweep. So at the deadline, or when the ring or
 * the budget is full, one IPI to each late target proves everything that is pending.
 */
#include "base/latr.h"

#include <linux/smp.h>

#include "base/trace.h"
#include "compat/tlb/tlb.h"
#include "core/drain/drain.h"
#include "core/ring_layout.h"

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

	lockdep_assert_held(&ring->reaper);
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
void latr_ring_force_proof(struct ring *ring, enum latr_stat reason)
{
	u64 head = latr_ring_collect_proof(ring);
	int cpu;

	if (cpumask_empty(ring->late))
		return;

	preempt_disable();
	latr_count_force(reason, latr_tlb_interrupt(ring->late, sweep_on_request,
						    (void *)(long)smp_processor_id()));
	preempt_enable();

	/*
	 * Two kinds of target have not acknowledged, and yet owe nothing: an offline CPU
	 * starts afresh, and a preempted vCPU is flushed by its host.
	 */
	raw_spin_lock(&ring->lock);
	for_each_cpu(cpu, ring->waiting)
		ring->peers[cpu].first = max(ring->peers[cpu].first, head);
	raw_spin_unlock(&ring->lock);
	WRITE_ONCE(ring->proven, head);
}

/*
 * Release up to @limit proven states, and return the bytes that they held.
 * Between batches the reaper lock may be dropped, and others may carry on.
 */
unsigned long latr_ring_retire(struct ring *ring, unsigned int limit)
{
	u64 end = min(ring->proven, ring->tail + limit);
	unsigned long total = 0;

	lockdep_assert_held(&ring->reaper);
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
		/* Pairs with pending_states(). */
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

	if (!READ_ONCE(latr_deadline_ms))
		return PATIENT_JIFFIES;
	return deadline_jiffies() - min(age, deadline_jiffies());
}

/* Set the timer for the oldest state; with none, leave it to the next publisher. */
static void rearm_deadline(struct ring *ring)
{
	bool pending;

	raw_spin_lock(&ring->lock);
	pending = ring->tail != ring->head;
	ring->deadline_armed = pending;
	mark_idle_if_empty(ring);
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
	latr_ring_retire(ring, latr_ring_states);
	if (ring->tail < head && !time_left(ring) && latr_guard(DEADLINE)) {
		latr_ring_force_proof(ring, LATR_FORCED_DEADLINE);
		latr_ring_retire(ring, latr_ring_states);
	}
	if (latr_guard(DEADLINE))
		rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

static noinline void make_room(struct ring *ring, unsigned long bytes)
{
	if (may_retire(ring) && spin_trylock(&ring->reaper)) {
		latr_ring_collect_proof(ring);
		if (latr_ring_retire(ring, RETIRE_BATCH) && ring->tail == ring->proven)
			rearm_deadline(ring);
		spin_unlock(&ring->reaper);
	}
	if (likely(has_room(ring, bytes)))
		return;

	spin_lock(&ring->reaper);
	latr_ring_collect_proof(ring);
	latr_ring_retire(ring, latr_ring_states);
	/* An idle process must not keep the budget from a busy one. */
	if (!fits_budget(ring, bytes) && READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES])) {
		spin_unlock(&ring->reaper);
		latr_drain(&(struct latr_drain){ LATR_BUDGET, .cpus = cpumask_of(ring->cpu) });
		spin_lock(&ring->reaper);
	}
	if (!has_room(ring, bytes)) {
		latr_ring_force_proof(ring, has_slot(ring) ? LATR_FORCED_BUDGET : LATR_FORCED_RING_FULL);
		latr_ring_retire(ring, latr_ring_states);
	}
	rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

/*
 * Before publishing @bytes: retire what is proven, and force the rest if they
 * still do not fit. A busy publisher thus keeps the worker asleep.
 */
void latr_ring_make_room(unsigned long bytes)
{
	struct ring *ring = raw_cpu_ptr(&latr_rings);

	latr_assert_may_sleep();
	if (unlikely(may_retire(ring) || !has_room(ring, bytes)))
		make_room(ring, bytes);
}

/* After a change of the deadline: let go of the old timers. An empty ring may still have one. */
void latr_rings_reset_deadlines(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		spin_lock(&ring->reaper);
		rearm_deadline(ring);
		spin_unlock(&ring->reaper);
	}
}
