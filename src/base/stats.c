// SPDX-License-Identifier: GPL-2.0
#include "base/latr.h"

#include "base/stats.h"
#include "base/trace.h"

#define STAT_NAME(id, name) #name,
const char *const latr_stat_names[LATR_NR_STATS] = { LATR_STATS(STAT_NAME) };

DEFINE_PER_CPU(u64 [LATR_NR_STATS], latr_stats);

/* Record that a call takes the kernel's own path, and why. */
void latr_fall_back(enum latr_stat reason)
{
	latr_count(reason);
	trace_latr_fallback(reason);
}

/* Record a flush that latr needed after all, and how many CPUs it interrupts. */
void latr_count_force(enum latr_stat reason, unsigned int ipis)
{
	latr_count(reason);
	latr_count_many(LATR_IPIS_SENT, ipis);
	trace_latr_force(reason);
}

u64 latr_stat_read(enum latr_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(latr_stats, cpu)[stat]);
	return sum;
}
