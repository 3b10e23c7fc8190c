/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of a ring, for state_ring.c and the ring_*.c and budget.c of this folder. */
#ifndef LATR_RING_LAYOUT_H
#define LATR_RING_LAYOUT_H

#include <linux/workqueue.h>

#include "core/budget.h"
#include "core/state_ring.h"

/**
 * struct peer - what one target owes one ring, as sequence numbers of states
 * @first: the oldest state that names this target, since it last owed nothing
 * @need: the first state after the last that names it
 * @seen: the ring's head when the target began its latest sweep
 * @acked: the same, once that sweep has flushed
 *
 * The target owes a flush for the states from max(@first, @acked) up to @need.
 * The ring's lock protects the first two. Only the target writes the others.
 */
struct peer {
	u64 first, need;
	u64 seen, acked;
};

/**
 * struct ring - the states that one CPU has published
 * @states: latr_ring_states of them, indexed by sequence number
 * @peers: one for each possible CPU
 * @cpu: the publisher
 * @lock: protects the publisher's side, which is the fields down to @waiting
 * @head: the sequence number of the next state
 * @bytes_in: the memory of all states ever published
 * @accounts: the rest of this CPU's budget that is in use
 * @busy: whether this CPU is in latr_busy_cpus
 * @deadline_armed: whether @deadline will run
 * @waiting: the peers that may owe a flush
 * @reaper: protects the retiring side, which is the fields down to @late. It is a spinlock
 *	because any user's munmap() takes it: under a mutex, a task that is starved of
 *	CPU time would hold up everybody's states
 * @tail: the oldest state that has not retired
 * @proven: the oldest state for which a target may still owe a flush
 * @bytes_out: the memory of all states that have retired
 * @late: the peers that owed a flush at the last look
 * @deadline: retires states when no publisher comes by to do so
 * @acknowledged: a hint that @proven can advance
 */
struct ring {
	struct latr_state *states;
	struct peer *peers;
	int cpu;

	raw_spinlock_t lock;
	u64 head;
	u64 bytes_in;
	unsigned long accounts[LATR_NR_ACCOUNTS];
	bool busy, deadline_armed;
	cpumask_var_t waiting;

	spinlock_t reaper;
	u64 tail, proven;
	u64 bytes_out;
	cpumask_var_t late;

	struct delayed_work deadline;
	bool acknowledged;
};

DECLARE_PER_CPU_ALIGNED(struct ring, latr_rings);
extern unsigned int latr_ring_states;

static inline struct latr_state *state_at(struct ring *ring, u64 seq)
{
	return &ring->states[seq & (latr_ring_states - 1)];
}

static inline u64 pending_states(struct ring *ring)
{
	/* Pairs with latr_ring_retire(): whoever sees the new tail may overwrite the slot. */
	u64 tail = smp_load_acquire(&ring->tail);

	return READ_ONCE(ring->head) - tail;
}

static inline bool has_slot(struct ring *ring)
{
	return pending_states(ring) < latr_ring_states;
}

static inline u64 held_bytes(struct ring *ring)
{
	/* Pairs with latr_ring_retire(). Reading this first keeps the difference from going negative. */
	u64 out = smp_load_acquire(&ring->bytes_out);

	return READ_ONCE(ring->bytes_in) - out;
}

static inline u64 used_bytes(struct ring *ring)
{
	return held_bytes(ring) + READ_ONCE(ring->accounts[LATR_MAPPED_PAGES]) +
	       READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]);
}

static inline bool fits_budget(struct ring *ring, unsigned long bytes)
{
	return used_bytes(ring) + bytes <= latr_budget();
}

static __always_inline bool has_room(struct ring *ring, unsigned long bytes)
{
	return has_slot(ring) && fits_budget(ring, bytes);
}

static inline bool may_retire(struct ring *ring)
{
	return READ_ONCE(ring->acknowledged) || READ_ONCE(ring->tail) != READ_ONCE(ring->proven);
}

static inline void mark_busy(struct ring *ring)
{
	lockdep_assert_held(&ring->lock);
	if (likely(ring->busy))
		return;
	ring->busy = true;
	cpumask_set_cpu(ring->cpu, &latr_busy_cpus);
	/* Pairs with latr_pause(): it sees this CPU as busy, or our caller sees the pause. */
	smp_mb__after_atomic();
}

static inline void mark_idle_if_empty(struct ring *ring)
{
	lockdep_assert_held(&ring->lock);
	if (ring->busy && !pending_states(ring) && !used_bytes(ring)) {
		ring->busy = false;
		cpumask_clear_cpu(ring->cpu, &latr_busy_cpus);
	}
}

/* With no deadline, the worker still comes by at this pace for states that are proven. */
#define PATIENT_JIFFIES (HZ / 4)

static inline unsigned long deadline_jiffies(void)
{
	return msecs_to_jiffies(READ_ONCE(latr_deadline_ms)) ?: PATIENT_JIFFIES;
}

void latr_ring_sweep_for(int initiator);
u64 latr_ring_collect_proof(struct ring *ring);
void latr_ring_force_proof(struct ring *ring, enum latr_stat reason);
unsigned long latr_ring_retire(struct ring *ring, unsigned int limit);

#endif /* LATR_RING_LAYOUT_H */
