// SPDX-License-Identifier: GPL-2.0
/* The shared counters. Those that give a reason also fire a tracepoint. */
#include "base/latr.h"

#include "base/stats.h"
#include "base/trace.h"

#define STAT_NAME(id, name) #name,
const char *const latr_stat_names[LATR_NR_STATS] = { LATR_STATS(STAT_NAME) };

DEFINE_PER_CPU(u64 [LATR_NR_STATS], latr_stats);
DEFINE_MUTEX(latr_counters_lock);

/* Record that a call takes the kernel's own path, and why. */
void latr_fall_back(enum latr_stat reason)
{
	if (reason == LATR_NOT_OURS)
		return;
	latr_count(reason);
	trace_latr_fallback(reason);
}

/* Record a flush that latr needed after all, unless it interrupts no other CPU. */
void latr_count_force(enum latr_stat reason, unsigned int ipis)
{
	if (!ipis)
		return;
	latr_count(reason);
	latr_count_many(LATR_IPIS_SENT, ipis);
	trace_latr_force(reason);
}

u64 latr_counter_sum(u64 __percpu *count)
{
	u64 sum = 0;
	int cpu;

	lockdep_assert_held(&latr_counters_lock);
	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(count, cpu));
	return sum;
}
