/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Drains: giving held memory back early, before something fails because of it.
 *
 * A page that latr holds is still charged to its cgroup, and latr's reference looks like a
 * pin. Two rules keep that from harming a program:
 *
 *  - latr holds no anonymous folio that anything else still leads to. So the kernel never
 *    wants to split, move or pin one. See latr_gather_cost().
 *  - Each page is booked under its own cgroup and node, where reclaim asks for it. See books.c.
 *
 * The page cache leads to its folios whatever we do, so page_cache.c drains before the events
 * that count the references to those.
 *
 * A drain says whom it is for, and every part gives back what it holds for them. Nobody else
 * loses anything, so one process cannot take the saving away from another. A part keeps its
 * pages under spinlocks, so a drain never waits for a table or a bin that a stopped task holds.
 */
#ifndef LATR_DRAIN_H
#define LATR_DRAIN_H

#include <linux/hash.h>
#include <linux/mm.h>

#include "core/state_ring.h"

enum latr_whom {
	LATR_EVERYBODY,
	LATR_PROCESS,		/* @mm */
	LATR_DOMAIN,		/* pages on @nodes that are charged to @memcg or below it */
	LATR_FILE,		/* pages of @mapping, and of the few files that hash alike */
	LATR_LARGE_FOLIOS,	/* the same, but a state with small folios alone may stay */
	LATR_FRAMES,		/* pages from @pfn up to @end_pfn */
	LATR_BUDGET,		/* what keeps the budget of @cpus from a new state: @bytes of kept frames, or else all bins */
};

/**
 * struct latr_drain - a request to give memory back
 * @whom: which of the next seven members say what to give back
 * @mm: see &enum latr_whom
 * @memcg: likewise. NULL stands for every cgroup
 * @nodes: likewise. NULL stands for every node
 * @mapping: likewise
 * @pfn: likewise
 * @end_pfn: likewise
 * @bytes: likewise
 * @cpus: the only CPUs that can hold any of it, or NULL for all
 * @wait: for a domain, whether to wait for a lock of the process that maps a page. Its holder may be
 *	out of CPU quota, so that is only for a domain that is about to run out of memory
 */
struct latr_drain {
	enum latr_whom whom;
	const struct mm_struct *mm;
	struct mem_cgroup *memcg;
	const nodemask_t *nodes;
	const struct address_space *mapping;
	unsigned long pfn, end_pfn, bytes;
	const struct cpumask *cpus;
	bool wait;
};

#define latr_for_each_drained_cpu(cpu, drain) \
	for_each_cpu_and(cpu, &latr_busy_cpus, (drain)->cpus ?: &latr_busy_cpus)

unsigned long latr_drain(const struct latr_drain *drain);
unsigned long latr_holds(const struct latr_drain *drain);
void latr_drain_everybody(void);
bool latr_drain_wants_payer(const struct latr_drain *drain, struct mem_cgroup *memcg, int node);
bool latr_drain_wants(const struct latr_drain *drain, struct folio *folio);
bool latr_drain_wants_any(const struct latr_drain *drain, const struct latr_held *held);

static inline bool latr_holds_anything(void)
{
	return !cpumask_empty(&latr_busy_cpus);
}

/*
 * A hint spares a file the search when latr holds nothing of it. Files that hash alike share
 * one, which a search clears if it finds nothing of any of them.
 */
#define LATR_HINT_BITS	12
#define LATR_HINT_SET	1

extern unsigned int latr_file_hints[1 << LATR_HINT_BITS];

static inline unsigned int latr_hint_slot(const void *key)
{
	return hash_ptr(key, LATR_HINT_BITS);
}

static inline unsigned int *latr_file_hint(const struct address_space *mapping)
{
	return &latr_file_hints[latr_hint_slot(mapping)];
}

/*
 * While a file, a cgroup or an address space is paused, latr begins to hold nothing of it. A part
 * tests for a pause under the lock that its drain takes, so a drain that follows the
 * pause misses nothing. Keys that hash alike pause each other, which costs only speed.
 */
#define LATR_ALL_KEYS		NULL
/* The key of every folio that is off its LRU list, as those of a migration are. */
#define LATR_ISOLATED_KEY	((void *)1)

extern atomic_t latr_pauses[1 << LATR_HINT_BITS];

static inline bool latr_is_paused(const void *key)
{
	return atomic_read(&latr_pauses[latr_hint_slot(key)]);
}

/* Whether the machine is paused, or else @key, if there is one. */
static inline bool latr_is_paused_for(const void *key)
{
	return latr_is_paused(LATR_ALL_KEYS) || (key && latr_is_paused(key));
}

void latr_pause(const void *key);
void latr_resume(const void *key);

/* books.c. A part that holds pages books them, and lists latr_pressure_part among its needs. */
extern struct latr_part latr_pressure_part;

bool latr_book(struct folio *folio);
bool latr_book_unmap(const struct latr_held *held, const struct address_space *mapping);

/* page_cache.c. For a part that holds pages of files. */
extern struct latr_subscriber latr_page_cache_subscribers[];

#endif /* LATR_DRAIN_H */
