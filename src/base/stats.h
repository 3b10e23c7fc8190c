/* SPDX-License-Identifier: GPL-2.0 */
/* Event counters since load. docs/usage.md explains each. */
#ifndef LATR_STATS_H
#define LATR_STATS_H

#include <linux/percpu.h>

#define LATR_STATS(X) \
	X(MUNMAP_DEFERRED, munmap_deferred) \
	X(DONTNEED_ZEROED, dontneed_zeroed) \
	X(DONTNEED_RELEASED, dontneed_released) \
	X(NUMA_DEFERRED, numa_deferred) \
	X(NUMA_PUT_OFF, numa_put_off) \
	X(RECLAIM_PARKED, reclaim_parked) \
	X(RECLAIM_PARKED_AHEAD, reclaim_parked_ahead) \
	X(MIGRATE_PARKED, migrate_parked) \
	X(PARKING_DEFERRED, parking_deferred) \
	X(PAGES_RESCUED, pages_rescued) \
	X(PAGES_UNPARKED, pages_unparked) \
	X(RECYCLE_DEFERRED, recycle_deferred) \
	X(RECYCLE_REUSED, recycle_reused) \
	X(RECYCLE_DECLINED, recycle_declined) \
	X(IPIS_AVOIDED, ipis_avoided) \
	X(IPIS_SENT, ipis_sent) \
	X(SWEEPS, sweeps) \
	X(SWEEPS_PRECISE, sweeps_precise) \
	X(RETIRED, retired) \
	X(STEERED, steered) \
	X(TABLES_REUSED, tables_reused) \
	X(FORCED_DEADLINE, forced_deadline) \
	X(FORCED_RING_FULL, forced_ring_full) \
	X(FORCED_BUDGET, forced_budget) \
	X(FORCED_DRAIN, forced_drain) \
	X(FORCED_BACKSTOP, forced_backstop) \
	X(FORCED_RELEASE, forced_release) \
	X(FORCED_OVERLAP, forced_overlap) \
	X(FORCED_EPOCH, forced_epoch) \
	X(FALLBACK_BUSY, fallback_busy) \
	X(FORCED_RECYCLE, forced_recycle) \
	X(FALLBACK_SHARED_WRITE, fallback_shared_write) \
	X(FALLBACK_MAPPING, fallback_mapping) \
	X(FALLBACK_PAGE, fallback_page) \
	X(FALLBACK_NOTIFIER, fallback_notifier) \
	X(FALLBACK_STACK, fallback_stack) \
	X(FALLBACK_MAP_COUNT, fallback_map_count) \
	X(FALLBACK_MID_UNMAP, fallback_mid_unmap) \
	X(FALLBACK_TOO_LARGE, fallback_too_large) \
	X(FALLBACK_NO_ROOM, fallback_no_room) \
	X(FALLBACK_NO_MEMORY, fallback_no_memory) \
	X(FALLBACK_PAUSED, fallback_paused)

#define LATR_STAT_ID(id, name) LATR_##id,

enum latr_stat {
	LATR_STATS(LATR_STAT_ID)
	LATR_NR_STATS,
	/* Where a function returns its reason to fall back: there is none. */
	LATR_GO_AHEAD = LATR_NR_STATS,
};

DECLARE_PER_CPU(u64 [LATR_NR_STATS], latr_stats);
extern const char *const latr_stat_names[LATR_NR_STATS];

static inline void latr_count_many(enum latr_stat stat, u64 count)
{
	this_cpu_add(latr_stats[stat], count);
}

static inline void latr_count(enum latr_stat stat)
{
	latr_count_many(stat, 1);
}

void latr_fall_back(enum latr_stat reason);
void latr_count_force(enum latr_stat reason, unsigned int ipis);
u64 latr_stat_read(enum latr_stat stat);

#endif /* LATR_STATS_H */
