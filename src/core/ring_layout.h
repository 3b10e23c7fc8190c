/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of a ring, for state_ring.c, ring_retire.c, budget.c and debugfs.c alone. */
#ifndef LATR_RING_LAYOUT_H
#define LATR_RING_LAYOUT_H

#include <linux/workqueue.h>

#include "core/state_ring.h"

/* One ring's dealings with one target. The target owes max(first, acked) up to need. */
struct peer {
	u64 first, need;	/* under the ring's lock */
	u64 seen, acked;	/* written by the target alone */
};

struct ring {
	struct latr_state *states;
	struct peer *peers;
	int cpu;

	raw_spinlock_t lock;	/* the publisher's side, down to @waiting */
	u64 head;
	u64 large_end;		/* no state from here on has a large folio */
	u64 bytes_in;
	unsigned long retained;	/* bytes of the budget that purged pages use */
	unsigned long recycled;	/* and that this CPU's recycling bin uses */
	bool deadline_armed;
	cpumask_var_t waiting;	/* the peers that may owe a flush */

	/*
	 * The retiring side, down to @late. Any user's munmap() takes this. Under
	 * a mutex, one that is starved of CPU would hold up everybody's states.
	 */
	spinlock_t reaper;
	u64 tail, proven;
	u64 bytes_out;
	cpumask_var_t late;

	struct delayed_work deadline;
	bool acknowledged;	/* a hint that @proven can advance */
};

DECLARE_PER_CPU_ALIGNED(struct ring, latr_rings);
extern unsigned int latr_ring_states;

static inline struct latr_state *state_at(struct ring *ring, u64 seq)
{
	return &ring->states[seq & (latr_ring_states - 1)];
}

static inline bool has_slot(struct ring *ring)
{
	/* Pairs with retire(): whoever sees the new tail may overwrite the slot. */
	u64 tail = smp_load_acquire(&ring->tail);

	return READ_ONCE(ring->head) - tail < latr_ring_states;
}

static inline u64 held_bytes(struct ring *ring)
{
	/* Pairs with retire(). Reading this first keeps the difference from going negative. */
	u64 out = smp_load_acquire(&ring->bytes_out);

	return READ_ONCE(ring->bytes_in) - out;
}

static inline bool fits_budget(struct ring *ring, unsigned long bytes)
{
	return held_bytes(ring) + READ_ONCE(ring->retained) + READ_ONCE(ring->recycled) + bytes <=
	       latr_budget();
}

static __always_inline bool has_room(struct ring *ring, unsigned long bytes)
{
	return has_slot(ring) && fits_budget(ring, bytes);
}

static inline unsigned long deadline_jiffies(void)
{
	return msecs_to_jiffies(READ_ONCE(latr_deadline_ms));
}

void latr_ring_sweep_for(int initiator);
u64 latr_ring_collect_proof(struct ring *ring);
void latr_ring_deadline_work(struct work_struct *work);

#endif /* LATR_RING_LAYOUT_H */
