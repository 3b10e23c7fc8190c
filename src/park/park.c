// SPDX-License-Identifier: GPL-2.0
/*
 * Parking takes a folio out of every TLB before the kernel comes for it.
 *
 * To park a PTE is to make it PROT_NONE, as the NUMA scanner does. Many PTEs are parked under
 * one flush, and that flush can be deferred. Once it is done, which ends their epoch (see
 * core/epoch.c), the kernel unmaps, migrates or merges each folio with no shootdown.
 *
 * A touch of a parked page faults, and the kernel makes the PTE present again: a rescue. So
 * parking the wrong page costs a fault and nothing else. It runs inside reclaim, so it only
 * ever tries a sleeping lock, and allocates nothing.
 */
#include "base/latr.h"

#include <linux/ksm.h>
#include <linux/srcu.h>
#include <linux/swap.h>

#include "compat/anon.h"
#include "compat/page_table.h"
#include "compat/parking.h"
#include "core/drain.h"
#include "core/policy.h"
#include "core/state_ring.h"
#include "park/park.h"
#include "park/parked_set.h"

DEFINE_STATIC_SRCU(rounds);

static const struct latr_state_kind parking_kind = {
	.name = "parking",
	.counter = LATR_PARKING_DEFERRED,
	.release = latr_epoch_release,
};

struct visit {
	struct latr_parking *parking;
	unsigned long ptes;
};

/* Whether latr knows all that may use the PTEs of @vma, and @feature may park them. */
bool latr_park_suits(const struct latr_feature *feature, const struct vm_area_struct *vma)
{
	unsigned long flags = READ_ONCE(vma->vm_flags);

	return !(flags & ~LATR_PLAIN_VM_FLAGS) && (flags & VM_ACCESS_FLAGS) &&
	       latr_policy_allows(feature, vma->vm_mm) && !latr_device_walks_tables(vma->vm_mm);
}

/* The index of @mm in @parking, with its epoch joined; or -1. */
static int join(struct latr_parking *parking, struct mm_struct *mm)
{
	unsigned int i = 0;

	while (i < parking->nr && parking->spaces[i].mm != mm)
		i++;
	if (i == LATR_PARKING_MMS) {
		latr_fall_back(LATR_FALLBACK_BUSY);
		return -1;
	}
	if (i == parking->nr) {
		parking->spaces[i].mm = mm;
		WRITE_ONCE(parking->nr, i + 1);
	}
	if (!parking->spaces[i].epoch)
		parking->spaces[i].epoch = latr_epoch_join(mm);
	return parking->spaces[i].epoch ? i : -1;
}

/*
 * Reclaim unmaps a whole batch of clean pages under one flush, so that is all that parking them
 * can save. Parking a page costs about as much as clearing two.
 */
static bool parking_pays(const struct latr_parking *parking, struct folio *folio,
			 struct vm_area_struct *vma)
{
	return parking->young_too || folio_test_swapbacked(folio) || folio_test_dirty(folio) ||
	       latr_policy_flush_outweighs(vma->vm_mm, 2 * SWAP_CLUSTER_MAX);
}

static bool park_mapping(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			 void *argument)
{
	DEFINE_FOLIO_VMA_WALK(walk, folio, vma, address, 0);
	struct visit *visit = argument;
	struct latr_parking *parking = visit->parking;
	bool young_too = parking->young_too || !latr_reclaim_heeds_young(vma);
	bool worthwhile = true;
	int space;

	/*
	 * Unlike the NUMA scanner, we tell no MMU notifier. And while another flush is pending, the kernel
	 * would flush for each parked page too.
	 */
	if (!latr_tlb_has_company(vma->vm_mm) || !latr_park_suits(parking->feature, vma) ||
	    latr_device_mirrors_tables(vma->vm_mm) || !parking_pays(parking, folio, vma) ||
	    (latr_other_flush_pending(vma->vm_mm) && latr_guard(OTHER_FLUSH))) {
		parking->pointless = true;
		return true;
	}
	space = join(parking, vma->vm_mm);
	if (space < 0)
		return false;

	while (latr_next_mapping(&walk)) {
		/* A huge PMD is always flushed, and reclaim keeps a young page. */
		if (!walk.pte || (!young_too && pte_young(ptep_get(walk.pte))))
			worthwhile = false;
		if (!worthwhile || !(pte_flags(ptep_get(walk.pte)) & _PAGE_PRESENT))
			continue;
		latr_pte_toggle(&walk);
		parking->spaces[space].parked = true;
		parking->address = walk.address;
		visit->ptes++;
	}
	return worthwhile;
}

static bool park_locked(struct latr_parking *parking, struct folio *folio)
{
	struct visit visit = { parking };
	struct rmap_walk_control control = { .rmap_one = park_mapping, .arg = &visit };
	enum latr_parked before = latr_parked_state(folio);

	/* A fault that unmerges must find a KSM page, and a widely shared one takes long. */
	if (folio_test_ksm(folio) ||
	    latr_folio_mapcount(folio) > LATR_PARKING_MMS * folio_nr_pages(folio))
		return false;
	if (!latr_parked_add(folio)) {
		latr_fall_back(LATR_FALLBACK_NO_ROOM);
		return false;
	}

	latr_rmap_walk(folio, &control);
	if (visit.ptes) {
		latr_count_many(parking->counter, visit.ptes);
		latr_unpark_later();
	} else if (before == LATR_NOT_PARKED) {
		latr_parked_remove(folio_pfn(folio));
	} else if (before != LATR_PARKED) {
		latr_parked_touch(folio);
	}
	return visit.ptes;
}

/* Park a folio that the caller has a reference to. Returns whether it is parked now. */
bool latr_park_folio(struct latr_parking *parking, struct folio *folio)
{
	bool parked;

	if (!folio_mapped(folio) || folio_test_hugetlb(folio))
		return false;
	if (latr_parked_state(folio) == LATR_PARKED)
		return true;
	if (!folio_trylock(folio))
		return false;
	parked = park_locked(parking, folio);
	folio_unlock(folio);
	return parked;
}

/* Park whatever folio on an LRU list starts at @pfn now, unless a touch has just unparked it. */
void latr_park_pfn(struct latr_parking *parking, unsigned long pfn)
{
	struct folio *folio = latr_lru_folio_get(pfn);

	if (!folio)
		return;
	if (latr_parked_state(folio) != LATR_TOUCHED)
		latr_park_folio(parking, folio);
	folio_put(folio);
}

/* Begin a round, unless @feature has stopped. */
bool latr_parking_begin(struct latr_parking *parking, const struct latr_feature *feature,
			enum latr_stat counter, bool young_too)
{
	parking->gate = srcu_read_lock(&rounds);
	if (!READ_ONCE(feature->on)) {
		srcu_read_unlock(&rounds, parking->gate);
		return false;
	}
	/* Sparse cannot follow a lock that is held only on success. */
	__release(&rounds);
	parking->feature = feature;
	parking->counter = counter;
	parking->young_too = young_too;
	parking->pointless = false;
	return true;
}

/* End the round, with one state for each address space. */
void latr_parking_publish(struct latr_parking *parking)
{
	unsigned int i;

	for (i = 0; i < parking->nr; i++) {
		struct latr_epoch *epoch = parking->spaces[i].epoch;

		latr_assert(epoch || !parking->spaces[i].parked);
		if (parking->spaces[i].parked)
			latr_epoch_publish(epoch, &parking_kind, 0, 0);
		else if (epoch)
			latr_epoch_leave(epoch);
		parking->spaces[i].epoch = NULL;
		parking->spaces[i].parked = false;
	}
	__acquire(&rounds);
	srcu_read_unlock(&rounds, parking->gate);
}

/* Whether an earlier round has left an epoch open. */
bool latr_parking_is_open(const struct latr_parking *parking)
{
	unsigned int i;

	for (i = 0; i < parking->nr; i++)
		if (latr_epoch_is_open(parking->spaces[i].mm))
			return true;
	return false;
}

/* End the epochs now. A drain spares the CPUs that have swept, and one serves a whole ring. */
void latr_parking_settle(struct latr_parking *parking)
{
	unsigned int i;

	for (i = 0; i < parking->nr; i++) {
		struct mm_struct *mm = parking->spaces[i].mm;

		if (latr_epoch_is_open(mm))
			latr_rings_drain(&(struct latr_drain){ LATR_PROCESS, .mm = mm });
		latr_epoch_settle(mm);
	}
	WRITE_ONCE(parking->nr, 0);
}

static bool note_reachable(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			   void *reachable)
{
	DEFINE_FOLIO_VMA_WALK(walk, folio, vma, address, 0);

	while (latr_next_mapping(&walk))
		*(bool *)reachable |= !walk.pte || pte_accessible(vma->vm_mm, ptep_get(walk.pte));
	return !*(bool *)reachable;
}

/* Whether the kernel would take it that no TLB holds this locked folio. */
bool latr_parked_is_unreachable(struct folio *folio)
{
	bool reachable = false;
	struct rmap_walk_control control = { .rmap_one = note_reachable, .arg = &reachable };

	return latr_rmap_walk(folio, &control) && !reachable;
}

/* A feature is no longer on. Leave nothing that it has parked. */
void latr_parking_stop(void)
{
	synchronize_srcu(&rounds);
	latr_epochs_drain();
	latr_unpark_all();
}

/* A fault on a PTE that we parked is no sample of the NUMA scanner's. */
static bool rescue(struct folio *folio, pte_t pte)
{
	if (!latr_pte_is_parked(pte))
		return false;
	latr_count(LATR_PAGES_RESCUED);
	latr_parked_touch(folio);
	return latr_guard(RESCUE);
}

/*
 * Inside an epoch the kernel would flush for each page that it moves, so end the epoch.
 * If that cannot be done yet, the page waits for the next scan.
 */
static int allow_move(struct mm_struct *mm, int node)
{
	if (node == NUMA_NO_NODE || latr_epoch_settle(mm))
		return node;
	latr_count(LATR_NUMA_PUT_OFF);
	return NUMA_NO_NODE;
}

static int choose_node(struct latr_hint_fault *fault)
{
	fault->no_sample = rescue(fault->folio, fault->pte);
	return allow_move(fault->mm, latr_proceed(hint_fault, fault));
}

static bool leads_to_parked(const struct latr_page_lookup *lookup)
{
	return latr_pte_is_parked(latr_peek_pte(lookup->mm, lookup->address));
}

/* A parked page is no missing one. */
static struct page *look_up_parked(struct latr_page_lookup *lookup)
{
	lookup->even_prot_none = true;
	return latr_proceed(page_lookup, lookup);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(hint_fault, NULL, choose_node),
	LATR_HANDLE(page_lookup, leads_to_parked, look_up_parked),
	{}
};

static bool park_by_hand(unsigned long address)
{
	struct page_vma_mapped_walk walk = { .address = address };
	struct latr_leaf leaf;
	bool parked = false;

	mmap_read_lock(current->mm);
	walk.vma = vma_lookup(current->mm, address);
	if (latr_leaf_lock(&leaf, current->mm, address)) {
		walk.pte = latr_leaf_pte(&leaf, address);
		parked = pte_flags(ptep_get(walk.pte)) & _PAGE_PRESENT;
		if (parked) {
			latr_pte_toggle(&walk);
			latr_tlb_flush_mm(current->mm);
		}
		latr_leaf_unlock(&leaf);
	}
	mmap_read_unlock(current->mm);
	return latr_try(parked);
}

/* The self-test: a touch of a parked page must pass the hook that keeps it in place. */
static bool touch_is_seen(void *unused, unsigned long area)
{
	u64 rescued = latr_stat_sum(LATR_PAGES_RESCUED);
	bool seen = latr_try_map(area, LATR_PRIVATE) && latr_try_touch(area) && park_by_hand(area) &&
		    latr_raises(hint_fault, latr_try_touch(area));

	latr_stat_restore(LATR_PAGES_RESCUED, rescued);
	return seen;
}

static const struct latr_check checks[] = { { "a NUMA hinting fault", touch_is_seen }, {} };

struct latr_part latr_park_part = {
	.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
	.hooks.imports = LATR_IMPORTS(latr_rmap_symbols, latr_unpark_symbols),
	.checks = checks,
	.bypass = latr_parking_bypass,
	.init = latr_parked_init,
	.exit = latr_parked_exit,
};
