/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ranges of recent deferred flushes, by address space and generation.
 *
 * A CPU that catches up later can then invalidate just those pages, as the IPIs
 * would have. The log may lose any entry, and nobody waits for it: a CPU that misses
 * one flushes the whole address space.
 */
#ifndef LATR_FLUSH_LOG_H
#define LATR_FLUSH_LOG_H

#include <linux/hash.h>
#include <linux/types.h>

/**
 * struct latr_range_flush - what the kernel asked for with one generation
 * @context: the address space's ctx_id, which is never used twice
 * @generation: its generation
 * @start: first address
 * @steps: how many addresses to invalidate
 * @stride_shift: their distance
 */
struct latr_range_flush {
	u64 context, generation;
	unsigned long start;
	u16 steps, stride_shift;
};

#define LATR_LOG_BITS 9

/* @version is odd while a writer has the entry. seqcount_t cannot be tried by writers. */
struct latr_log_entry {
	unsigned long version;
	struct latr_range_flush flush;
};

struct latr_flush_log {
	struct latr_log_entry entries[1 << LATR_LOG_BITS];
};

static inline struct latr_log_entry *latr_log_entry(struct latr_flush_log *log, u64 context,
						    u64 generation)
{
	return &log->entries[(hash_64(context, LATR_LOG_BITS) + generation) % ARRAY_SIZE(log->entries)];
}

static inline void latr_flush_log_add(struct latr_flush_log *log, const struct latr_range_flush *flush)
{
	struct latr_log_entry *entry = latr_log_entry(log, flush->context, flush->generation);
	unsigned long version = READ_ONCE(entry->version) & ~1UL;

	if (cmpxchg(&entry->version, version, version + 1) != version)
		return;
	entry->flush = *flush;
	/* Pairs with latr_flush_log_find(). */
	smp_store_release(&entry->version, version + 2);
}

static inline bool latr_flush_log_find(struct latr_flush_log *log, u64 context, u64 generation,
				       struct latr_range_flush *flush)
{
	struct latr_log_entry *entry = latr_log_entry(log, context, generation);
	/* Pairs with the end of latr_flush_log_add(). */
	unsigned long version = smp_load_acquire(&entry->version);

	/* A torn copy fails the check of the version. */
	*flush = data_race(entry->flush);
	/* Pairs with its cmpxchg(). */
	smp_rmb();
	return !(version & 1) && version == READ_ONCE(entry->version) &&
	       flush->context == context && flush->generation == generation;
}

#endif /* LATR_FLUSH_LOG_H */
