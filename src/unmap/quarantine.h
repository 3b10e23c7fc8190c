/* SPDX-License-Identifier: GPL-2.0 */
/* quarantine.c defines the term. */
#ifndef LATR_QUARANTINE_H
#define LATR_QUARANTINE_H

#include <linux/atomic.h>
#include <linux/types.h>

#define LATR_SET_RANGES 16

struct latr_range {
	unsigned long start, end;
};

/*
 * Sorted ranges that do not overlap, and expire together when @generation is
 * proven. @last is the index of the one that is likely to grow next.
 */
struct latr_range_set {
	u64 generation;
	unsigned int nr, last;
	struct latr_range ranges[LATR_SET_RANGES + 1];
};

/**
 * struct latr_quarantine - addresses of one mm that other CPUs may still translate
 * @proven: every CPU has flushed up to this generation
 * @clear: a range that overlaps no set. Steering goes on from its end, or if
 *	that is 0, starts again from the top
 * @clear_limit: the top of the searches that @clear belongs to
 * @old: a set that only waits. It is empty only if @young is too
 * @young: the set that takes new ranges
 *
 * All but @proven is protected by the mmap lock: the write lock, or the read
 * lock to which an unmap has downgraded it.
 */
struct latr_quarantine {
	atomic64_t proven;
	struct latr_range clear;
	unsigned long clear_limit;
	struct latr_range_set old, young;
};

/* May be false although everything has expired. */
static inline bool latr_quarantine_empty(const struct latr_quarantine *quarantine)
{
	return !quarantine->old.nr;
}

/* A quick way to rule out an overlap. False says nothing. */
static inline bool latr_quarantine_is_clear(const struct latr_quarantine *quarantine,
					    unsigned long start, unsigned long end)
{
	return start >= quarantine->clear.start && end <= quarantine->clear.end;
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

static inline bool latr_quarantine_may_expire(const struct latr_quarantine *quarantine)
{
	return quarantine->old.generation <= latr_quarantine_proven(quarantine);
}

void latr_quarantine_add(struct latr_quarantine *quarantine, unsigned long start,
			 unsigned long end, u64 generation);
void latr_quarantine_prove(struct latr_quarantine *quarantine, u64 generation);
void latr_quarantine_expire(struct latr_quarantine *quarantine);
void latr_quarantine_clear(struct latr_quarantine *quarantine);
void latr_quarantine_note_clear(struct latr_quarantine *quarantine, unsigned long end);
const struct latr_range *latr_quarantine_find(const struct latr_quarantine *quarantine,
					      unsigned long start, unsigned long end);

#endif /* LATR_QUARANTINE_H */
