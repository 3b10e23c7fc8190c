// SPDX-License-Identifier: GPL-2.0
/* The counters and the tracepoints. stats.h and trace.h list them. */
#include "base/latr.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"

#define NAME(id, name) #name,
#define COUNTER_OF(id, name) \
	[LATR_##id] = LATR_COUNTER_OF_##id,

const char *const latr_stat_names[LATR_NR_STATS] = { LATR_STATS(NAME, NAME) };
static const u8 counters_of_fallbacks[] = { LATR_STATS(LATR_SKIP, COUNTER_OF) };

DEFINE_PER_CPU(u64 [LATR_UNSEEN + 1], latr_stats);
DEFINE_MUTEX(latr_counters_lock);

u64 latr_stat_sum(enum latr_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(latr_stats[stat], cpu));
	return sum;
}

/* Record that a call takes the kernel's own path, and why. */
void latr_fall_back(enum latr_fallback reason)
{
	latr_assert(reason != LATR_GO_AHEAD);
	if (reason == LATR_NOT_OURS)
		return;
	latr_count(counters_of_fallbacks[reason]);
	trace_latr_fallback(counters_of_fallbacks[reason]);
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
