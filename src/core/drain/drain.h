/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Drains: giving held memory back early, before something fails because of it.
 *
 * A page that latr holds is still charged to its cgroup, and latr's reference looks
 * like a pin. That can make reclaim, migration or the sealing of a file fail. A drain
 * says whom it is for, and every part gives back what it holds for them. Nobody else
 * loses anything, so one process cannot take the saving away from another.
 */
#ifndef LATR_DRAIN_H
#define LATR_DRAIN_H

#include <linux/hash.h>
#include <linux/mm.h>

#include "core/budget.h"

enum latr_whom {
	LATR_EVERYBODY,
	LATR_PROCESS,		/* @mm */
	LATR_CGROUP,		/* whatever is charged to @memcg or below it */
	LATR_NODES,		/* pages on @nodes */
	LATR_FILE,		/* pages of @mapping, and of the few files that hash alike */
	LATR_LARGE_FOLIOS,	/* the same, but a state with small folios alone may stay */
	LATR_FRAMES,		/* pages from @pfn up to @end_pfn */
	LATR_STILL_MAPPED,	/* anonymous pages that some process still maps */
	LATR_BUDGET,		/* unmapped pages that keep the budget of @cpus from a new state */
};

/**
 * struct latr_drain - a request to give memory back
 * @whom: which of the next six members say what to give back
 * @mm: see &enum latr_whom
 * @memcg: likewise
 * @nodes: likewise
 * @mapping: likewise
 * @pfn: likewise
 * @end_pfn: likewise
 * @cpus: the only CPUs that can hold any of it, or NULL for all
 * @wait: whether to wait for a sleeping lock. Reclaim does not, as the holder may be
 *	another user's task that will not run again for seconds
 * @alike: whether @memcg also stands for the cgroups that share its hint
 */
struct latr_drain {
	enum latr_whom whom;
	const struct mm_struct *mm;
	struct mem_cgroup *memcg;
	const nodemask_t *nodes;
	const struct address_space *mapping;
	unsigned long pfn, end_pfn;
	const struct cpumask *cpus;
	bool wait;
	bool alike;
};

#define latr_for_each_drained_cpu(cpu, drain) \
	for_each_cpu_and(cpu, &latr_busy_cpus, (drain)->cpus ?: &latr_busy_cpus)

unsigned long latr_drain(const struct latr_drain *drain);
unsigned long latr_holds(const struct latr_drain *drain);
void latr_drain_everybody(void);
bool latr_drain_wants(const struct latr_drain *drain, struct folio *folio);
bool latr_drain_wants_cgroup(const struct latr_drain *drain, struct mem_cgroup *memcg);
bool latr_drain_wants_payer(const struct latr_drain *drain, struct mm_struct *mm);

static inline bool latr_holds_anything(void)
{
	return !cpumask_empty(&latr_busy_cpus);
}

/*
 * Hints spare a file or a cgroup the search when latr holds nothing of it. A part sets
 * the hint before it holds a page. Those that hash alike share one, which a search
 * clears if it finds nothing of any of them.
 */
#define LATR_HINT_BITS	12
#define LATR_HINT_SET	1

extern unsigned int latr_file_hints[1 << LATR_HINT_BITS], latr_cgroup_hints[1 << LATR_HINT_BITS];

static inline unsigned int latr_hint_slot(const void *key)
{
	return hash_ptr(key, LATR_HINT_BITS);
}

static inline void latr_hint_set(unsigned int *hint)
{
	/* The barrier of xchg() pairs with that in latr_pause(). */
	if (unlikely(READ_ONCE(*hint) != LATR_HINT_SET))
		xchg(hint, LATR_HINT_SET);
}

static inline unsigned int *latr_file_hint(const struct address_space *mapping)
{
	return &latr_file_hints[latr_hint_slot(mapping)];
}

static inline unsigned int *latr_cgroup_hint(const struct mem_cgroup *memcg)
{
	return &latr_cgroup_hints[latr_guard(CGROUP_HASH) ? latr_hint_slot(memcg) : 0];
}

void latr_hint_cgroups(struct mem_cgroup *memcg);
unsigned long latr_holds_hinted(unsigned int *hint, const struct latr_drain *drain);

/*
 * While a file or an address space is paused, latr begins to hold nothing of it. A part
 * tests for a pause under the lock that its drain takes, so a drain that follows the
 * pause misses nothing. Keys that hash alike pause each other, which costs only speed.
 * LATR_ALL_KEYS pauses every unmap of the machine.
 */
#define LATR_ALL_KEYS NULL

extern atomic_t latr_pauses[1 << LATR_HINT_BITS];

static inline bool latr_is_paused(const void *key)
{
	return atomic_read(&latr_pauses[latr_hint_slot(key)]);
}

/* Whether an unmap of @mapping, or of no file, must not hold its pages. */
static inline bool latr_unmaps_are_paused(const struct address_space *mapping)
{
	return latr_is_paused(LATR_ALL_KEYS) || (mapping && latr_is_paused(mapping));
}

void latr_pause(const void *key);
void latr_resume(const void *key);

#endif /* LATR_DRAIN_H */
