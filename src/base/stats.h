/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Event counters since load. Each is a file in /sys/kernel/latr/stats, which the manual explains.
 *
 * A "forced" counter is a reason why latr interrupted other CPUs after all. A "kernel" counter is
 * a cause of the shootdowns that the kernel sent. Tracepoints show a counter's place in the list,
 * so a new one goes last.
 */
#ifndef LATR_STATS_H
#define LATR_STATS_H

#include <linux/mutex.h>
#include <linux/percpu.h>

/* FALLBACK marks a reason to fall back, which means to leave a call to the kernel. */
#define LATR_STATS(X, FALLBACK) \
	X(IPIS_AVOIDED, ipis_avoided) \
	X(IPIS_SENT, ipis_sent) \
	X(SWEEPS, sweeps) \
	X(SWEEPS_PRECISE, sweeps_precise) \
	X(RETIRED, retired) \
	X(FORCED_DEADLINE, forced_deadline) \
	X(FORCED_RING_FULL, forced_ring_full) \
	X(FORCED_BUDGET, forced_budget) \
	X(FORCED_DRAIN, forced_drain) \
	X(FORCED_BACKSTOP, forced_backstop) \
	X(FORCED_RELEASE, forced_release) \
	X(FORCED_OVERLAP, forced_overlap) \
	X(FORCED_EPOCH, forced_epoch) \
	X(FORCED_RECYCLE, forced_recycle) \
	X(FORCED_BATCH, forced_batch) \
	X(FORCED_TRIM, forced_trim) \
	FALLBACK(FALLBACK_BUSY, fallback_busy) \
	FALLBACK(FALLBACK_SHARED_WRITE, fallback_shared_write) \
	FALLBACK(FALLBACK_MAPPING, fallback_mapping) \
	FALLBACK(FALLBACK_PAGE, fallback_page) \
	FALLBACK(FALLBACK_NOTIFIER, fallback_notifier) \
	FALLBACK(FALLBACK_WATCHED, fallback_watched) \
	FALLBACK(FALLBACK_STACK, fallback_stack) \
	FALLBACK(FALLBACK_MAP_COUNT, fallback_map_count) \
	FALLBACK(FALLBACK_MID_UNMAP, fallback_mid_unmap) \
	FALLBACK(FALLBACK_TOO_LARGE, fallback_too_large) \
	FALLBACK(FALLBACK_NO_ROOM, fallback_no_room) \
	FALLBACK(FALLBACK_NO_MEMORY, fallback_no_memory) \
	FALLBACK(FALLBACK_PAUSED, fallback_paused) \
	FALLBACK(FALLBACK_POLICY, fallback_policy) \
	X(KERNEL_MUNMAP, kernel_munmap) \
	X(KERNEL_MADVISE, kernel_madvise) \
	X(KERNEL_MPROTECT, kernel_mprotect) \
	X(KERNEL_MAP_FIXED, kernel_map_fixed) \
	X(KERNEL_MREMAP, kernel_mremap) \
	X(KERNEL_BRK, kernel_brk) \
	X(KERNEL_FORK, kernel_fork) \
	X(KERNEL_FAULT, kernel_fault) \
	X(KERNEL_WRITEBACK, kernel_writeback) \
	X(KERNEL_RECLAIM, kernel_reclaim) \
	X(KERNEL_OTHER, kernel_other) \
	X(FORCED_MEMBARRIER, forced_membarrier) \
	X(MUNMAP_DEFERRED, munmap_deferred) \
	X(STEERED, steered) \
	X(TABLES_REUSED, tables_reused) \
	X(RECYCLE_DEFERRED, recycle_deferred) \
	X(RECYCLE_REUSED, recycle_reused) \
	X(RECYCLE_DECLINED, recycle_declined) \
	X(DONTNEED_ZEROED, dontneed_zeroed) \
	X(DONTNEED_RELEASED, dontneed_released) \
	X(ZEROPAGE_GIVEN, zeropage_given) \
	X(ZEROPAGE_RETURNED, zeropage_returned) \
	X(PROTNONE_SPARED, protnone_spared) \
	X(WRITEBACK_CLEANED, writeback_cleaned) \
	X(PARKING_DEFERRED, parking_deferred) \
	X(PAGES_RESCUED, pages_rescued) \
	X(PAGES_UNPARKED, pages_unparked) \
	X(NUMA_PUT_OFF, numa_put_off) \
	X(NUMA_DEFERRED, numa_deferred) \
	X(RECLAIM_PARKED, reclaim_parked) \
	X(RECLAIM_PARKED_AHEAD, reclaim_parked_ahead) \
	X(MIGRATE_PARKED, migrate_parked) \
	X(REFILLED, refilled) \
	X(PREFAULT_MAPPED, prefault_mapped) \
	X(PREFAULT_RELEASED, prefault_released)

#define LATR_ID(id, name)		LATR_##id,
#define LATR_COUNTER_OF(id, name)	LATR_COUNTER_OF_##id,
#define LATR_SKIP(id, name)

enum latr_stat {
	LATR_STATS(LATR_ID, LATR_COUNTER_OF)
	LATR_NR_STATS,
	/* A counter that has no file, for work that a self-test does. */
	LATR_UNSEEN = LATR_NR_STATS,
};

/* The answer to whether a call may be lazy: one of these two, or a reason to fall back. */
enum latr_fallback {
	LATR_GO_AHEAD,	/* 0, so that answers can be chained with ?: */
	LATR_NOT_OURS,	/* the call is none of latr's business, so nothing is counted */
	LATR_STATS(LATR_SKIP, LATR_ID)
};

DECLARE_PER_CPU(u64 [LATR_UNSEEN + 1], latr_stats);
extern const char *const latr_stat_names[LATR_NR_STATS];

static inline void latr_count_many(enum latr_stat stat, u64 count)
{
	this_cpu_add(latr_stats[stat], count);
}

static inline void latr_count(enum latr_stat stat)
{
	latr_count_many(stat, 1);
}

void latr_fall_back(enum latr_fallback reason);

/* Readers wait for this while a self-test runs, which takes back what it has counted. */
extern struct mutex latr_counters_lock;

u64 latr_stat_sum(enum latr_stat stat);

/* For a self-test, of a counter that nobody else raises yet: set it back to the sum it had @before. */
static inline void latr_stat_restore(enum latr_stat stat, u64 before)
{
	latr_count_many(stat, before - latr_stat_sum(stat));
}

#endif /* LATR_STATS_H */
