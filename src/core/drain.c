// SPDX-License-Identifier: GPL-2.0
/*
 * Hand a drain to every part, and keep the pauses. drain.h defines the terms.
 * books.c and page_cache.c watch for most of the events that call for a drain.
 */
#include "base/latr.h"

#include "compat/cgroup.h"
#include "compat/gather.h"
#include "core/drain.h"
#include "core/part.h"

unsigned int latr_file_hints[1 << LATR_HINT_BITS];
atomic_t latr_pauses[1 << LATR_HINT_BITS];

/* Returns the bytes that it has freed. Pages of a file go back to its cache, and do not count. */
unsigned long latr_drain(const struct latr_drain *drain)
{
	unsigned long bytes = 0;
	struct latr_part *part;

	might_sleep();
	latr_for_each_part(part)
		if (part->drain)
			bytes += part->drain(drain);
	return bytes;
}

void latr_drain_everybody(void)
{
	latr_drain(&(struct latr_drain){ LATR_EVERYBODY });
}

/* The bytes that only latr_drain() can give back. This interrupts nobody. */
unsigned long latr_holds(const struct latr_drain *drain)
{
	unsigned long bytes = 0;
	struct latr_part *part;

	might_sleep();
	latr_for_each_part(part)
		if (part->holds)
			bytes += part->holds(drain);
	return bytes;
}

/* For a drain of a domain: whether it is for what @memcg pays for on @node. @memcg may be NULL. */
bool latr_drain_wants_payer(const struct latr_drain *drain, struct mem_cgroup *memcg, int node)
{
	return (!drain->nodes || node_isset(node, *drain->nodes)) &&
	       (!drain->memcg || latr_cgroup_within(memcg, drain->memcg));
}

/* Whether a folio that the caller holds is one that @drain is for. */
bool latr_drain_wants(const struct latr_drain *drain, struct folio *folio)
{
	bool wanted;

	switch (drain->whom) {
	case LATR_DOMAIN:
		rcu_read_lock();
		wanted = latr_drain_wants_payer(drain, folio_memcg(folio), folio_nid(folio));
		rcu_read_unlock();
		return wanted;
	case LATR_LARGE_FOLIOS:
		if (!folio_test_large(folio))
			return false;
		fallthrough;
	case LATR_FILE:
		return latr_hint_slot(READ_ONCE(folio->mapping)) == latr_hint_slot(drain->mapping) &&
		       !folio_test_anon(folio);
	case LATR_FRAMES:
		return folio_pfn(folio) < drain->end_pfn &&
		       folio_pfn(folio) + folio_nr_pages(folio) > drain->pfn;
	default:
		return drain->whom == LATR_EVERYBODY;
	}
}

/* The same for the pages and page tables of an unmap. */
bool latr_drain_wants_any(const struct latr_drain *drain, const struct latr_held *held)
{
	struct latr_held_walk walk = LATR_HELD_WALK(held);
	struct folio *folio;

	while ((folio = latr_held_next(&walk))) {
		if (latr_drain_wants(drain, folio))
			return true;
		if (drain->whom == LATR_DOMAIN && held->one_payer)
			break;
	}
	return false;
}

void latr_pause(const void *key)
{
	atomic_inc(&latr_pauses[latr_hint_slot(key)]);
	/* Pairs with mark_busy() and set_file_hint(), which come before each test for a pause. */
	smp_mb__after_atomic();
}

void latr_resume(const void *key)
{
	int pauses = atomic_dec_return(&latr_pauses[latr_hint_slot(key)]);

	latr_assert(pauses >= 0);
}
