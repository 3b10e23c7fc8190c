// SPDX-License-Identifier: GPL-2.0
/* The shared counters. stats.h has the list. */
#include "base/latr.h"

#include "base/stats.h"

#define STAT_NAME(id, name) #name,
const char *const latr_stat_names[LATR_NR_STATS] = { LATR_STATS(STAT_NAME) };

DEFINE_PER_CPU(u64 [LATR_NR_STATS], latr_stats);
DEFINE_MUTEX(latr_counters_lock);

u64 latr_counter_sum(u64 __percpu *count)
{
	u64 sum = 0;
	int cpu;

	lockdep_assert_held(&latr_counters_lock);
	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(count, cpu));
	return sum;
}
