/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_QUARANTINE_H
#define LATR_QUARANTINE_H

#include <linux/atomic.h>
#include <linux/types.h>

#define LATR_EPOCH_RANGES 16

struct latr_range {
	unsigned long start, end;
};

/* Sorted, separate ranges, which expire together when @generation is proven. */
struct latr_epoch {
	u64 generation;
	unsigned int nr;
	struct latr_range ranges[LATR_EPOCH_RANGES + 1];
};

/**
 * struct latr_quarantine - addresses of one mm that other CPUs may still translate
 * @proven: every CPU has flushed up to this generation
 * @young: the index of the epoch that takes new ranges
 * @cursor: where steering left off, or 0 to start again from the top
 * @cursor_limit: the top of the searches that @cursor belongs to
 * @epochs: the young epoch, and an old one that only waits
 *
 * All but @proven is protected by the mmap lock: the write lock, or the read
 * lock to which an unmap has downgraded it.
 */
struct latr_quarantine {
	atomic64_t proven;
	unsigned int young;
	unsigned long cursor, cursor_limit;
	struct latr_epoch epochs[2];
};

/* May be false although everything has expired. */
static inline bool latr_quarantine_empty(const struct latr_quarantine *quarantine)
{
	return !(quarantine->epochs[0].nr | quarantine->epochs[1].nr);
}

/* A generation that several CPUs advance never falls. */
static inline void latr_raise_to(atomic64_t *value, u64 generation)
{
	s64 old = atomic64_read(value);

	while (old < generation && !atomic64_try_cmpxchg(value, &old, generation))
		cpu_relax();
}

static inline u64 latr_quarantine_proven(const struct latr_quarantine *quarantine)
{
	/* Pairs with latr_quarantine_prove(): the flushes come before any reuse. */
	return atomic64_read_acquire(&quarantine->proven);
}

void latr_quarantine_add(struct latr_quarantine *quarantine, unsigned long start,
			 unsigned long end, u64 generation);
void latr_quarantine_prove(struct latr_quarantine *quarantine, u64 generation);
void latr_quarantine_expire(struct latr_quarantine *quarantine);
void latr_quarantine_clear(struct latr_quarantine *quarantine);
const struct latr_range *latr_quarantine_find(const struct latr_quarantine *quarantine,
					      unsigned long start, unsigned long end);

#endif /* LATR_QUARANTINE_H */
