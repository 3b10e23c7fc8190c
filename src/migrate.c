// SPDX-License-Identifier: GPL-2.0
/*
 * The migrate feature: park what KSM is about to merge, and what compaction is
 * about to move, under one flush.
 */
#include "base/latr.h"

#include <linux/migrate_mode.h>

#include "compat/mm/parking.h"
#include "compat/hooks/hook.h"
#include "migrate.h"
#include "compat/mm/page_table.h"
#include "park/park.h"
#include "park/parked_set.h"
#include "park/unpark.h"

/* The most pages to park ahead of ksmd. */
#define MAX_WINDOW 256

static bool active;

/* Only ksmd merges, so these need no lock. */
static struct latr_parking merging;
static unsigned int window = 1, used;

bool latr_migrate_parks(int reason)
{
	return !LATR_MIGRATION_BATCHES && reason == MR_COMPACTION && READ_ONCE(active);
}

/* Park a list of isolated folios. The caller unparks those that stay. */
void latr_migrate_park(struct list_head *folios)
{
	struct latr_parking parking = {};
	struct folio *folio;

	if (!latr_parking_begin(&parking, &active, LATR_MIGRATE_PARKED, true))
		return;
	list_for_each_entry(folio, folios, lru)
		if (latr_is_user_folio(folio))
			latr_park_folio(&parking, folio);
	latr_parking_publish(&parking);
	latr_parking_settle(&parking);
}

/* ksmd goes up through each VMA, and equal pages come in runs. */
static void park_run(struct vm_area_struct *vma, struct folio *first)
{
	unsigned long address, end;

	if (!latr_parking_begin(&merging, &active, LATR_MIGRATE_PARKED, true))
		return;
	/* Each page that is parked in vain may cost its program a fault. */
	window = 4 * used >= window ? min_t(unsigned int, 2 * window, MAX_WINDOW) : window / 2 ?: 1;
	used = 0;

	merging.address = 0;
	if (latr_park_folio(&merging, first) && merging.address >= vma->vm_start) {
		end = min(vma->vm_end, merging.address + window * PAGE_SIZE);
		for (address = merging.address + PAGE_SIZE; address < end; address += PAGE_SIZE) {
			pte_t pte = latr_peek_pte(vma->vm_mm, address);

			if (pte_flags(pte) & _PAGE_PRESENT)
				latr_park_pfn(&merging, pte_pfn(pte));
		}
	}
	latr_parking_publish(&merging);
	latr_parking_settle(&merging);
}

LATR_ORIGINAL(try_to_merge_one_page, int, struct vm_area_struct *, struct page *, struct page *);

/* The kernel would flush once to protect the page, and again to replace it. */
static int merge_parked(struct vm_area_struct *vma, struct page *page, struct page *shared)
{
	struct folio *folio = page_folio(page);
	int error;

	if (latr_parked_state(folio) != LATR_PARKED)
		park_run(vma, folio);
	used++;
	error = latr_original(try_to_merge_one_page)(vma, page, shared);
	latr_unpark_folio(folio);
	latr_wrapper_done();
	return error;
}

static bool merge_concerns_us(struct ftrace_regs *regs)
{
	struct page *page = (void *)latr_arg(regs, 1);

	return READ_ONCE(active) && page != (void *)latr_arg(regs, 2) && !PageCompound(page);
}

LATR_WRAPPER(try_to_merge_one_page, merge_concerns_us, merge_parked);

static int start_migrate(void)
{
	WRITE_ONCE(active, true);
	return 0;
}

static void stop_migrate(void)
{
	latr_parking_stop(&active);
}

static struct latr_symbol *const merge_symbols[] = {
	IS_ENABLED(CONFIG_KSM) ? &latr_hook(try_to_merge_one_page) : NULL,
	NULL
};

static struct latr_symbol *const *const migrate_tables[] = { merge_symbols, NULL };
static struct latr_hooks migrate_hooks = { migrate_tables };

struct latr_feature latr_migrate_feature = {
	.name = "migrate",
	.note = LATR_MIGRATION_BATCHES ? "KSM only, as this kernel batches compaction itself" : NULL,
	.hooks = &migrate_hooks,
	.base = &latr_park_hooks,
	.bypass = latr_parking_bypass,
	.start = start_migrate,
	.stop = stop_migrate,
};
