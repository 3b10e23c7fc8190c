// SPDX-License-Identifier: GPL-2.0
/* Each CPU's budget, which its ring, its purged pages and its recycling bin share. */
#include "base/latr.h"

#include "core/ring_layout.h"

unsigned int latr_budget_kb = 4096;

bool latr_budget_fits(int cpu, unsigned long bytes)
{
	return fits_budget(per_cpu_ptr(&latr_rings, cpu), bytes);
}

/* Take @bytes of @cpu's budget for purged pages, up to @limit in all. */
bool latr_budget_take(int cpu, unsigned long bytes, unsigned long limit)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	bool fits;

	raw_spin_lock(&ring->lock);
	fits = (ring->retained + bytes <= limit && fits_budget(ring, bytes)) ||
	       !latr_guard(RETAIN_BUDGET);
	if (fits)
		WRITE_ONCE(ring->retained, ring->retained + bytes);
	raw_spin_unlock(&ring->lock);
	return fits;
}

void latr_budget_give_back(int cpu, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

	raw_spin_lock(&ring->lock);
	WRITE_ONCE(ring->retained, ring->retained - bytes);
	raw_spin_unlock(&ring->lock);
}

u64 latr_budget_retained(void)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(latr_rings, cpu).retained);
	return sum;
}

/* Make @bytes the share of @cpu's recycling bin, if they fit. Less than before always does. */
bool latr_budget_set_recycled(int cpu, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	bool fits;

	raw_spin_lock(&ring->lock);
	fits = bytes <= ring->recycled || !latr_guard(BUDGET) ||
	       (bytes <= latr_recycle_limit() && fits_budget(ring, bytes - ring->recycled));
	if (fits)
		WRITE_ONCE(ring->recycled, bytes);
	raw_spin_unlock(&ring->lock);
	return fits;
}

static u64 count_pending(bool with_bins)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
		/* Pairs with retire(). Reading this first keeps the difference positive. */
		u64 tail = smp_load_acquire(&ring->tail);

		sum += READ_ONCE(ring->head) - tail + (with_bins && READ_ONCE(ring->recycled));
	}
	return sum;
}

/* A recycling bin that is not empty counts as one state. */
u64 latr_rings_pending(void)
{
	return count_pending(true);
}

bool latr_rings_have_states(void)
{
	return count_pending(false);
}

bool latr_rings_have_large_folios(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		if (READ_ONCE(ring->tail) < READ_ONCE(ring->large_end))
			return true;
	}
	return false;
}

u64 latr_rings_held_bytes(void)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

		sum += held_bytes(ring) + READ_ONCE(ring->recycled);
	}
	return sum;
}
