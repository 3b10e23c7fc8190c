// SPDX-License-Identifier: GPL-2.0
/*
 * The folios that may have parked PTEs, by PFN.
 *
 * The set is allocated beforehand, because reclaim fills it, and it holds no
 * references, so that nothing fails because of it. An entry can thus outlive
 * its folio. Each PFN has one cache line, and entries are added under their
 * folio's lock.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/slab.h>

#include "park/parked_set.h"

#define WAYS		8
#define BUCKETS_PER_CPU	512

/* An entry is 0, or a PFN above a hash of its owner, TOUCHED and an age from 1 to MAX_AGE. */
#define MAX_AGE		0xfUL
#define TOUCHED		0x10UL
#define OWNER_AT	5
#define OWNER_BITS	16
#define PFN_AT		(OWNER_AT + OWNER_BITS)

static unsigned long *entries;
static unsigned int bucket_bits;
atomic_t latr_nr_parked;

static unsigned long *bucket_of(unsigned long pfn)
{
	return &entries[hash_long(pfn, bucket_bits) * WAYS];
}

static bool is_for(unsigned long entry, unsigned long pfn)
{
	return entry && entry >> PFN_AT == pfn;
}

static unsigned long new_entry(struct folio *folio)
{
	unsigned long owner = hash_long((unsigned long)READ_ONCE(folio->mapping) ^ folio->index,
					OWNER_BITS);

	return folio_pfn(folio) << PFN_AT | owner << OWNER_AT | 1;
}

enum latr_parked latr_parked_state(struct folio *folio)
{
	unsigned long pfn = folio_pfn(folio);
	const unsigned long *bucket = bucket_of(pfn);
	unsigned int way;

	for (way = 0; way < WAYS; way++) {
		unsigned long entry = READ_ONCE(bucket[way]);

		if (!is_for(entry, pfn))
			continue;
		if (entry >> OWNER_AT != new_entry(folio) >> OWNER_AT)
			return LATR_DOUBTFUL;
		return entry & TOUCHED ? LATR_TOUCHED : LATR_PARKED;
	}
	return LATR_NOT_PARKED;
}

/* Returns false if @pfn has no entry. */
static bool replace(unsigned long pfn, unsigned long new)
{
	unsigned long *bucket = bucket_of(pfn);
	unsigned int way;

	for (way = 0; way < WAYS; way++) {
		unsigned long entry = READ_ONCE(bucket[way]);

		while (is_for(entry, pfn))
			if (try_cmpxchg(&bucket[way], &entry, new))
				return true;
	}
	return false;
}

/* Returns false if there is no room. */
bool latr_parked_add(struct folio *folio)
{
	unsigned long pfn = folio_pfn(folio), entry = new_entry(folio), *bucket = bucket_of(pfn);
	unsigned int way;

	if (replace(pfn, entry))
		return true;
	for (way = 0; way < WAYS; way++) {
		if (!READ_ONCE(bucket[way]) && !cmpxchg(&bucket[way], 0, entry)) {
			atomic_inc(&latr_nr_parked);
			return true;
		}
	}
	return false;
}

void latr_parked_touch(struct folio *folio)
{
	replace(folio_pfn(folio), new_entry(folio) | TOUCHED);
}

void latr_parked_remove(unsigned long pfn)
{
	if (replace(pfn, 0))
		atomic_dec(&latr_nr_parked);
}

/* @age gets the number of earlier visits, up to a limit. */
bool latr_parked_next(unsigned long *cursor, unsigned long *pfn, unsigned int *age)
{
	while (*cursor < WAYS << bucket_bits) {
		unsigned long *slot = &entries[(*cursor)++];
		unsigned long entry = READ_ONCE(*slot);

		if (!entry)
			continue;
		if ((entry & MAX_AGE) != MAX_AGE)
			cmpxchg(slot, entry, entry + 1);
		*pfn = entry >> PFN_AT;
		*age = (entry & MAX_AGE) - 1;
		return true;
	}
	return false;
}

int latr_parked_init(void)
{
	bucket_bits = order_base_2(num_possible_cpus() * BUCKETS_PER_CPU);
	entries = kvcalloc(WAYS << bucket_bits, sizeof(*entries), GFP_KERNEL);
	return entries ? 0 : -ENOMEM;
}

void latr_parked_exit(void)
{
	kvfree(entries);
}
