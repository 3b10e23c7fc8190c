// SPDX-License-Identifier: GPL-2.0
/*
 * The rings' answer to a drain: find the states that it is for, and retire them now.
 *
 * Looking costs the publishers nothing. A ring is forced, with IPIs, only if it has
 * such a state and some target has not flushed for it yet. States retire in order, so
 * the older states of that ring go too.
 */
#include "base/latr.h"

#include <linux/seq_file.h>

#include "core/drain/drain.h"
#include "core/ring_layout.h"

/* A state that is being published now is included, as its publisher has the lock. */
static u64 settled_head(struct ring *ring)
{
	u64 head;

	raw_spin_lock(&ring->lock);
	head = ring->head;
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
	return head;
}

static bool is_wanted(const struct latr_drain *drain, struct latr_state *state)
{
	if (drain->whom == LATR_EVERYBODY)
		return true;
	if (drain->whom == LATR_PROCESS)
		return state->mm == drain->mm;
	return latr_drain_wants_any(drain, &state->held);
}

/**
 * struct wanted - the states that a drain is for
 * @bytes: their memory, in which each counts at least 1
 * @anonymous: how much of that is free for certain once they retire
 * @end: the state after the last of them, in the ring that was searched last
 */
struct wanted {
	unsigned long bytes, anonymous;
	u64 end;
};

static void find_wanted(struct ring *ring, const struct latr_drain *drain, struct wanted *wanted)
{
	u64 seq, head = settled_head(ring);

	lockdep_assert_held(&ring->reaper);
	wanted->end = 0;
	for (seq = ring->tail; seq < head; seq = max(seq + 1, ring->tail)) {
		struct latr_state *state = state_at(ring, seq);

		if (is_wanted(drain, state)) {
			wanted->bytes += state->bytes ?: 1;
			wanted->anonymous += state->of_file ? 0 : state->bytes;
			wanted->end = seq + 1;
		}
		if (need_resched())
			cond_resched_lock(&ring->reaper);
	}
}

/* What is proven costs nobody an interrupt, so it goes at once. */
unsigned long latr_rings_hold(const struct latr_drain *drain)
{
	struct wanted wanted = {};
	int cpu;

	might_sleep();
	latr_for_each_drained_cpu(cpu, drain) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		spin_lock(&ring->reaper);
		if (may_retire(ring)) {
			latr_ring_collect_proof(ring);
			latr_ring_retire(ring, latr_ring_states);
		}
		find_wanted(ring, drain, &wanted);
		spin_unlock(&ring->reaper);
	}
	return wanted.bytes;
}

unsigned long latr_rings_drain(const struct latr_drain *drain)
{
	struct wanted wanted = {};
	int cpu;

	might_sleep();
	/* latr_ring_make_room() has seen to the ring already. */
	if (drain->whom == LATR_BUDGET)
		return 0;
	latr_for_each_drained_cpu(cpu, drain) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		spin_lock(&ring->reaper);
		find_wanted(ring, drain, &wanted);
		if (wanted.end > ring->tail) {
			latr_ring_collect_proof(ring);
			if (ring->proven < wanted.end)
				latr_ring_force_proof(ring, LATR_FORCED_DRAIN);
			latr_ring_retire(ring, latr_ring_states);
		}
		spin_unlock(&ring->reaper);
	}
	return wanted.anonymous;
}

void latr_ring_show(struct seq_file *out, int cpu)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	u64 seq, head;

	spin_lock(&ring->reaper);
	head = latr_ring_collect_proof(ring);
	seq_printf(out, "cpu=%d size=%u head=%llu tail=%llu held_bytes=%llu waiting_for=%*pbl\n",
		   cpu, latr_ring_states, head, ring->tail, held_bytes(ring),
		   cpumask_pr_args(ring->late));
	for (seq = ring->tail; seq < head; seq = max(seq + 1, ring->tail)) {
		const struct latr_state *state = state_at(ring, seq);

		seq_printf(out,
			   "  seq=%llu reason=%s pid=%d range=%lx-%lx generation=%llu targets=%u bytes=%u age_ms=%u proven=%d\n",
			   seq, state->kind->name, state->pid, state->start, state->end,
			   state->generation, state->targets, state->bytes,
			   jiffies_to_msecs(jiffies - state->published), seq < ring->proven);
		cond_resched_lock(&ring->reaper);
	}
	spin_unlock(&ring->reaper);
}
