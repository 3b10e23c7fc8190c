// SPDX-License-Identifier: GPL-2.0
/*
 * The ranges of recent deferred flushes, by address space and generation.
 *
 * A CPU that catches up later can then invalidate just those pages, as the IPIs
 * would have. The log may lose any entry, and nobody waits for it: a CPU that misses
 * one flushes the whole address space.
 */
#include "base/latr.h"

#include <linux/hash.h>

#include "compat/tlb/flush_log.h"

#define LOG_BITS 9

/* @version is odd while a writer has the entry. seqcount_t cannot be tried by writers. */
static struct entry {
	unsigned long version;
	struct latr_range_flush flush;
} entries[1 << LOG_BITS];

static struct entry *entry_for(u64 context, u64 generation)
{
	return &entries[(hash_64(context, LOG_BITS) + generation) % ARRAY_SIZE(entries)];
}

void latr_flush_log_add(const struct latr_range_flush *flush)
{
	struct entry *entry = entry_for(flush->context, flush->generation);
	unsigned long version = READ_ONCE(entry->version) & ~1UL;

	if (cmpxchg(&entry->version, version, version + 1) != version)
		return;
	entry->flush = *flush;
	/* Pairs with latr_flush_log_find(). */
	smp_store_release(&entry->version, version + 2);
}

bool latr_flush_log_find(u64 context, u64 generation, struct latr_range_flush *flush)
{
	struct entry *entry = entry_for(context, generation);
	/* Pairs with the end of latr_flush_log_add(). */
	unsigned long version = smp_load_acquire(&entry->version);

	/* A torn copy fails the check of the version. */
	*flush = data_race(entry->flush);
	/* Pairs with its cmpxchg(). */
	smp_rmb();
	return !(version & 1) && version == READ_ONCE(entry->version) &&
	       flush->context == context && flush->generation == generation;
}
