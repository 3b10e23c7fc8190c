// SPDX-License-Identifier: GPL-2.0
/*
 * Hand a drain to every part, and keep the hints and pauses. drain.h defines the terms.
 * The other files of this folder hook the events that call for a drain.
 */
#include "base/latr.h"

#include "compat/mm/cgroup.h"
#include "core/drain/drain.h"
#include "core/part.h"

unsigned int latr_file_hints[1 << LATR_HINT_BITS], latr_cgroup_hints[1 << LATR_HINT_BITS];
atomic_t latr_pauses[1 << LATR_HINT_BITS];

/* Returns the bytes that were given back. */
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
	latr_drain(&(struct latr_drain){ LATR_EVERYBODY, .wait = true });
}

/* The bytes that latr_drain() would give back. This interrupts nobody. */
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

/* For a drain of a cgroup: whether it is for what @memcg pays for. @memcg may be NULL. */
bool latr_drain_wants_cgroup(const struct latr_drain *drain, struct mem_cgroup *memcg)
{
	struct mem_cgroup *limit;

	if (!drain->alike)
		return latr_cgroup_within(memcg, drain->memcg);
	latr_for_each_limit(limit, memcg)
		if (latr_cgroup_hint(limit) == latr_cgroup_hint(drain->memcg))
			return true;
	return false;
}

/* Whether a folio that the caller holds is one that @drain is for. */
bool latr_drain_wants(const struct latr_drain *drain, struct folio *folio)
{
	bool wanted;

	switch (drain->whom) {
	case LATR_CGROUP:
		rcu_read_lock();
		wanted = latr_drain_wants_cgroup(drain, folio_memcg(folio));
		rcu_read_unlock();
		return wanted;
	case LATR_NODES:
		return node_isset(folio_nid(folio), *drain->nodes);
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
	case LATR_STILL_MAPPED:
		return folio_test_anon(folio) && folio_mapped(folio);
	default:
		return drain->whom == LATR_EVERYBODY;
	}
}

/* For a drain of a cgroup: whether @mm runs in it. */
bool latr_drain_wants_payer(const struct latr_drain *drain, struct mm_struct *mm)
{
	bool wanted;

	rcu_read_lock();
	wanted = latr_drain_wants_cgroup(drain, latr_cgroup_of(mm));
	rcu_read_unlock();
	return wanted;
}

/* Set the hint of @memcg, and of each cgroup whose limit covers it. @memcg may be NULL. */
void latr_hint_cgroups(struct mem_cgroup *memcg)
{
	struct mem_cgroup *limit;

	latr_for_each_limit(limit, memcg)
		latr_hint_set(latr_cgroup_hint(limit));
}

/*
 * latr_holds(), which also clears @hint if there is nothing.
 *
 * Meanwhile the hint holds a number of our own, which still reads as set. A part that
 * holds a page after that sets it again, and our cmpxchg() fails. One that set it
 * earlier did so under the lock that its search takes, or had its page in place.
 */
unsigned long latr_holds_hinted(unsigned int *hint, const struct latr_drain *drain)
{
	static atomic_t searches;
	unsigned int ticket = (unsigned int)atomic_inc_return(&searches) << 1 | BIT(31);
	struct latr_drain sharers = *drain;
	unsigned long bytes;

	if (!READ_ONCE(*hint))
		return 0;
	xchg(hint, ticket);
	bytes = latr_holds(drain);
	/* A drain of a file always covers those that hash alike. */
	sharers.alike = drain->whom == LATR_CGROUP && latr_guard(SHARED_HINT);
	if (!bytes && !(sharers.alike && latr_holds(&sharers)))
		cmpxchg(hint, ticket, 0);
	return bytes;
}

void latr_pause(const void *key)
{
	atomic_inc(&latr_pauses[latr_hint_slot(key)]);
	/* Pairs with mark_busy() and latr_hint_set(), which come before each test for a pause. */
	smp_mb__after_atomic();
}

void latr_resume(const void *key)
{
	atomic_dec(&latr_pauses[latr_hint_slot(key)]);
}
