// SPDX-License-Identifier: GPL-2.0
/* The accounts of each CPU's budget, and the gauges that sysfs shows. budget.h has the terms. */
#include "base/latr.h"

#include "core/ring_layout.h"

/* Add @bytes to an account of @cpu, if they fit both that and the whole budget. */
bool latr_budget_take(int cpu, enum latr_account account, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	unsigned long total;
	bool fits;

	raw_spin_lock(&ring->lock);
	total = ring->accounts[account] + bytes;
	fits = (total <= latr_account_limit(account) && fits_budget(ring, bytes)) ||
	       !latr_guard(ACCOUNT);
	if (fits) {
		mark_busy(ring);
		WRITE_ONCE(ring->accounts[account], total);
	}
	raw_spin_unlock(&ring->lock);
	return fits;
}

void latr_budget_give_back(int cpu, enum latr_account account, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);

	raw_spin_lock(&ring->lock);
	WRITE_ONCE(ring->accounts[account], ring->accounts[account] - bytes);
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
}

#define sum_over_rings(ring, value) ({ \
	u64 sum = 0; \
	int cpu; \
	\
	for_each_cpu(cpu, &latr_busy_cpus) { \
		struct ring *ring = per_cpu_ptr(&latr_rings, cpu); \
		\
		sum += (value); \
	} \
	sum; \
})

u64 latr_budget_in_use(void)
{
	return sum_over_rings(ring, used_bytes(ring));
}

/* The unmapped pages of a CPU wait for one flush, and so count as one state. */
u64 latr_gauge_pending_states(void)
{
	return sum_over_rings(ring, pending_states(ring) +
				    !!READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]));
}

u64 latr_gauge_held_bytes(void)
{
	return sum_over_rings(ring, held_bytes(ring) + READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]));
}

u64 latr_gauge_retained_bytes(void)
{
	return sum_over_rings(ring, READ_ONCE(ring->accounts[LATR_MAPPED_PAGES]));
}
