// SPDX-License-Identifier: GPL-2.0
/*
 * Admit pages to a table, and book them. retained.h defines the terms.
 *
 * The kernel would have charged a new page to the process's cgroup, and taken it from a node
 * that the writing thread may use. So only a page that is there already can be retained.
 */
#include "base/latr.h"

#include <linux/cpuset.h>

#include "compat/cgroup.h"
#include "core/drain.h"
#include "core/state_ring.h"
#include "zeroes/table.h"

/* Whoever forbids retaining says so first, and then takes the lock of each table in the mask. */
static enum latr_fallback join_table(struct latr_retained *table, const struct latr_chunk *key)
{
	struct latr_zeroes *zeroes = key->zeroes;

	if (!table->store || !READ_ONCE(key->retention->feature->on))
		return LATR_NOT_OURS;
	if (!cpumask_test_cpu(table->cpu, to_cpumask(zeroes->cpus))) {
		latr_mm_note_cpu(zeroes->share.record, table->cpu);
		cpumask_set_cpu(table->cpu, to_cpumask(zeroes->cpus));
		/* Pairs with latr_pause(), latr_watch() and latr_survey_again(). */
		smp_mb__after_atomic();
	}
	if (!latr_may_retain_now(zeroes))
		return LATR_FALLBACK_WATCHED;
	return latr_is_paused_for(zeroes->share.mm) ? LATR_FALLBACK_PAUSED : LATR_GO_AHEAD;
}

static enum latr_fallback enter_chunk(struct latr_claim *claim, struct latr_chunk *key, unsigned long pages)
{
	struct latr_retained *table = claim->table;
	enum latr_fallback fallback = join_table(table, key);

	if (fallback != LATR_GO_AHEAD)
		return fallback;
	rcu_read_lock();
	key->memcg = latr_cgroup_of(key->zeroes->share.mm);
	claim->chunk = latr_table_get(table, key);
	rcu_read_unlock();
	if (!claim->chunk)
		return LATR_FALLBACK_NO_ROOM;
	claim->added = pages & ~claim->chunk->pages;
	return !claim->added || latr_budget_take(table->cpu, LATR_MAPPED_PAGES, latr_bytes_of(claim->added)) ?
	       LATR_GO_AHEAD : LATR_FALLBACK_NO_ROOM;
}

/* After LATR_GO_AHEAD the table stays locked, which sparse cannot follow. */
static enum latr_fallback try_claim(struct latr_claim *claim, struct latr_chunk *key, unsigned long pages)
{
	spinlock_t *lock = &claim->table->lock;
	enum latr_fallback fallback;

	spin_lock(lock);
	fallback = enter_chunk(claim, key, pages);
	if (fallback != LATR_GO_AHEAD)
		spin_unlock(lock);
	else
		__release(lock);
	return fallback;
}

/*
 * Make room to retain @pages, which are bits of the chunk that has @address. @vma is locked, and
 * latr_may_retain() has accepted it. After LATR_GO_AHEAD the caller must not sleep until it has
 * called latr_claim_end().
 */
enum latr_fallback latr_claim_begin(struct latr_claim *claim, const struct latr_retention *retention,
				struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				unsigned long address, unsigned long pages)
{
	struct latr_chunk key = {
		zeroes, retention, vma->anon_vma, .index = round_down(PHYS_PFN(address), LATR_CHUNK_PAGES)
	};
	enum latr_fallback fallback;

	latr_assert_may_sleep();
	claim->table = raw_cpu_ptr(&latr_tables);
	claim->booked = NUMA_NO_NODE;
	fallback = try_claim(claim, &key, pages);
	if (likely(fallback != LATR_FALLBACK_NO_ROOM))
		return fallback;

	/* Kept frames go first, as that interrupts nobody. */
	latr_budget_evict(latr_bytes_of(pages));
	fallback = try_claim(claim, &key, pages);
	if (fallback != LATR_FALLBACK_NO_ROOM)
		return fallback;

	latr_release_for_room(claim->table, zeroes);
	latr_ring_make_room(latr_bytes_of(pages));
	fallback = try_claim(claim, &key, pages);
	/* What is left takes a wait for another process, which is the worker's job. */
	if (fallback == LATR_FALLBACK_NO_ROOM && !claim->chunk)
		mod_delayed_work(latr_workqueue, &claim->table->ageing, 0);
	return fallback;
}

/* Whether @folio may be among the claim's pages. If so, it is booked. */
bool latr_claim_admits(struct latr_claim *claim, struct folio *folio)
{
	int node = folio_nid(folio);
	bool same_cgroup;

	rcu_read_lock();
	same_cgroup = folio_memcg(folio) == claim->chunk->memcg;
	rcu_read_unlock();
	if (!same_cgroup && latr_guard(OWN_CGROUP))
		return false;
	if (likely(node == claim->booked))
		return true;
	if (!node_isset(node, cpuset_current_mems_allowed) || !latr_book(folio))
		return false;
	claim->chunk->nodes |= latr_node_bit(node);
	claim->booked = node;
	return true;
}

/* For pages that were retained with clean PTEs: forget those of the claim's chunk that are written or gone. */
void latr_claim_forget_settled(struct latr_claim *claim)
{
	struct latr_chunk *chunk = claim->chunk;
	unsigned long settled = 0, rest;
	struct latr_leaf leaf;

	if (!chunk->pages || !latr_leaf_lock(&leaf, chunk->zeroes->share.mm, PFN_PHYS(chunk->index)))
		return;
	for (rest = latr_leaf_is_table(&leaf) ? chunk->pages : 0; rest; rest &= rest - 1) {
		pte_t pte = ptep_get(latr_leaf_pte(&leaf, PFN_PHYS(chunk->index)) + __ffs(rest));

		if (latr_pte_is_written(pte) || pte_none(pte))
			settled |= rest & -rest;
	}
	latr_leaf_unlock(&leaf);
	chunk->pages &= ~settled;
	latr_budget_give_back(claim->table->cpu, LATR_MAPPED_PAGES, latr_bytes_of(settled));
}

/* Keep the pages that are @retained, and give back the room of the others. @fresh ones get more time. */
void latr_claim_end(struct latr_claim *claim, unsigned long retained, unsigned long fresh)
{
	__acquire(&claim->table->lock);
	/* The budget has paid for each page of a chunk. */
	latr_assert(!(retained & ~(claim->chunk->pages | claim->added)));
	claim->chunk->pages |= retained;
	claim->chunk->fresh |= fresh;
	if (claim->added & ~retained)
		latr_budget_give_back(claim->table->cpu, LATR_MAPPED_PAGES,
				      latr_bytes_of(claim->added & ~retained));
	spin_unlock(&claim->table->lock);
}
