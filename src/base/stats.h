/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Event counters since load. Each is a file in /sys/kernel/latr/stats, and
 * docs/usage.md explains it.
 *
 * The list below is the vocabulary that all features share. A "forced" counter
 * is a reason why latr interrupted other CPUs after all. A "fallback" counter is
 * a reason why it left a call to the kernel. A "kernel" counter is a cause of the
 * shootdowns that the kernel then sent. What only one feature or mechanism counts
 * is a struct latr_counter in its own file. Tracepoints show these numbers, so a new one goes last.
 */
#ifndef LATR_STATS_H
#define LATR_STATS_H

#include <linux/mutex.h>
#include <linux/percpu.h>

#define LATR_STATS(X) \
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
	X(FALLBACK_BUSY, fallback_busy) \
	X(FALLBACK_SHARED_WRITE, fallback_shared_write) \
	X(FALLBACK_MAPPING, fallback_mapping) \
	X(FALLBACK_PAGE, fallback_page) \
	X(FALLBACK_NOTIFIER, fallback_notifier) \
	X(FALLBACK_WATCHED, fallback_watched) \
	X(FALLBACK_STACK, fallback_stack) \
	X(FALLBACK_MAP_COUNT, fallback_map_count) \
	X(FALLBACK_MID_UNMAP, fallback_mid_unmap) \
	X(FALLBACK_TOO_LARGE, fallback_too_large) \
	X(FALLBACK_NO_ROOM, fallback_no_room) \
	X(FALLBACK_NO_MEMORY, fallback_no_memory) \
	X(FALLBACK_PAUSED, fallback_paused) \
	X(FALLBACK_POLICY, fallback_policy) \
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
	X(FORCED_MEMBARRIER, forced_membarrier)

#define LATR_STAT_ID(id, name) LATR_##id,

enum latr_stat {
	LATR_STATS(LATR_STAT_ID)
	LATR_NR_STATS,
	/* Where a function returns its reason to fall back: there is none. */
	LATR_GO_AHEAD = LATR_NR_STATS,
	/* Likewise: the call is none of latr's business, so nothing is counted. */
	LATR_NOT_OURS,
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

/* A counter of one feature or mechanism, which lists it in its struct latr_part. */
struct latr_counter {
	const char *name;
	u64 __percpu *count;
};

/* Defines latr_@id. */
#define LATR_SHARED_COUNTER(id) \
	static DEFINE_PER_CPU(u64, latr_count_##id); \
	struct latr_counter latr_##id = { #id, &latr_count_##id }

/* The same, for one file alone. */
#define LATR_COUNTER(id) \
	static DEFINE_PER_CPU(u64, latr_count_##id); \
	static struct latr_counter latr_##id = { #id, &latr_count_##id }

static inline void latr_counter_add(const struct latr_counter *counter, u64 count)
{
	this_cpu_add(*counter->count, count);
}

/* Readers wait for this while a self-test runs, whose counts are then taken back. */
extern struct mutex latr_counters_lock;

u64 latr_counter_sum(u64 __percpu *count);

#endif /* LATR_STATS_H */
