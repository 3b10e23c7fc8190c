// SPDX-License-Identifier: GPL-2.0
/*
 * To unpark is to make a parked PTE present again, with no fault.
 *
 * That happens when the kernel leaves the page alone after all, when nobody has come for it
 * within a second or two, and when a feature stops. The last is needed: without our hook, a
 * fault on a parked PTE looks like a NUMA sample, and could move the page to another node.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/ksm.h>
#include <linux/memory_hotplug.h>
#include <linux/pagemap.h>

#include "compat/parking.h"
#include "core/state_ring.h"
#include "park/park.h"
#include "park/parked_set.h"

#define PERIOD		HZ
/* How often to come back to a PFN that is mapped and on no LRU list. */
#define PATIENCE	10
#define STOP_TRIES	100

LATR_IMPORT(lru_add_drain_all, void, void);

struct latr_symbol *const latr_unpark_symbols[] = { &latr_symbol(lru_add_drain_all), NULL };

static bool unpark_mapping(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			   void *unused)
{
	DEFINE_FOLIO_VMA_WALK(walk, folio, vma, address, 0);

	while (latr_next_mapping(&walk)) {
		if (walk.pte && latr_pte_is_parked(ptep_get(walk.pte))) {
			latr_pte_toggle(&walk);
			latr_count(LATR_PAGES_UNPARKED);
		}
	}
	return true;
}

static bool unpark_locked(struct folio *folio)
{
	struct rmap_walk_control control = { .rmap_one = unpark_mapping };

	if (!folio_mapped(folio) || !latr_guard(UNPARK))
		return true;
	/* A new KSM page has no reverse map yet, only the flag bits. */
	if (folio_test_ksm(folio) && (unsigned long)folio->mapping < PAGE_SIZE)
		return false;
	return latr_rmap_walk(folio, &control);
}

/* Unpark a folio that the caller has a reference to. Returns false if it was busy. */
bool latr_unpark_folio(struct folio *folio)
{
	bool done;

	if (latr_parked_state(folio) == LATR_NOT_PARKED)
		return true;
	if (!folio_trylock(folio))
		return false;
	done = unpark_locked(folio);
	if (done)
		latr_parked_remove(folio_pfn(folio));
	folio_unlock(folio);
	return done;
}

/* For what is left of a list of isolated folios. */
void latr_unpark_list(struct list_head *folios)
{
	struct folio *folio;

	if (latr_parked_none())
		return;
	list_for_each_entry(folio, folios, lru)
		if (!folio_test_hugetlb(folio))
			latr_unpark_folio(folio);
}

/* The folio that starts at @pfn, with a reference, if it is on an LRU list. */
struct folio *latr_lru_folio_get(unsigned long pfn)
{
	struct page *page = pfn_to_online_page(pfn);
	struct folio *folio;

	if (!page)
		return NULL;
	folio = page_folio(page);
	if (&folio->page != page || !folio_test_lru(folio) || !folio_try_get(folio))
		return NULL;
	if (page_folio(page) == folio && folio_test_lru(folio))
		return folio;
	folio_put(folio);
	return NULL;
}

/* Only a hint: with no reference, the page may be anything. */
static bool looks_mapped(unsigned long pfn)
{
	struct page *page = pfn_to_online_page(pfn);

	return page && page_count(page) && folio_test_uptodate(page_folio(page)) &&
	       (PageHead(page) || atomic_read(&page->_mapcount) >= 0);
}

/* Unpark what has been seen @min_age times before. Returns whether anything is left. */
static bool unpark_from_age(unsigned int min_age, unsigned int patience)
{
	unsigned long cursor = 0, pfn;
	bool left = false;
	unsigned int age;

	while (latr_parked_next(&cursor, &pfn, &age)) {
		struct folio *folio = age < min_age ? NULL : latr_lru_folio_get(pfn);

		if (folio) {
			left |= !latr_unpark_folio(folio);
			folio_put(folio);
		} else if (age < min_age || (age < patience && looks_mapped(pfn))) {
			left = true;
		} else {
			latr_parked_remove(pfn);
		}
		cond_resched();
	}
	return left;
}

static void unpark_old(struct work_struct *work)
{
	if (unpark_from_age(1, PATIENCE))
		queue_delayed_work(latr_workqueue, to_delayed_work(work), PERIOD);
}

static DECLARE_DELAYED_WORK(ager, unpark_old);

/* Call this after adding to the set. */
void latr_unpark_later(void)
{
	if (!delayed_work_pending(&ager))
		queue_delayed_work(latr_workqueue, &ager, PERIOD);
}

/* Another feature may go on parking meanwhile, and then sets the timer again. */
void latr_unpark_all(void)
{
	unsigned int tries;

	cancel_delayed_work_sync(&ager);
	for (tries = 0; tries < STOP_TRIES && unpark_from_age(0, UINT_MAX); tries++) {
		latr_call(lru_add_drain_all)();
		msleep(20);
	}
}
