// SPDX-License-Identifier: GPL-2.0
/*
 * The migrate feature: park what KSM is about to merge, and what compaction is about to
 * move, so that many pages share one flush. park/park.c defines parking.
 */
#include "base/latr.h"

#include <linux/migrate_mode.h>

#include "compat/page_table.h"
#include "compat/parking.h"
#include "park/park.h"
#include "park/parked_set.h"

/* The most pages to park ahead of ksmd. */
#define MAX_WINDOW 256

LATR_FEATURE(migrate);

/* Only ksmd merges, so these need no lock. */
static struct latr_parking merging;
static unsigned int window = 1, used;

static bool is_compaction(const struct latr_migration *migration)
{
	return migration->reason == MR_COMPACTION;
}

/* Park a list of isolated folios. */
static void park_list(struct list_head *folios)
{
	struct latr_parking parking = {};
	struct folio *folio;

	if (!latr_parking_begin(&parking, &latr_migrate_feature, LATR_MIGRATE_PARKED, true))
		return;
	list_for_each_entry(folio, folios, lru)
		if (latr_is_user_folio(folio))
			latr_park_folio(&parking, folio);
	latr_parking_publish(&parking);
	latr_parking_settle(&parking);
}

static int move_parked(struct latr_migration *migration)
{
	int result;

	park_list(migration->folios);
	result = latr_proceed(migration, migration);
	latr_unpark_list(migration->folios);
	return result;
}

/* ksmd goes up through each VMA, and equal pages come in runs. */
static void park_run(struct vm_area_struct *vma, struct folio *first)
{
	unsigned long address, end;

	if (!latr_parking_begin(&merging, &latr_migrate_feature, LATR_MIGRATE_PARKED, true))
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

/* The kernel would flush once to protect the page, and again to replace it. */
static int merge_parked(struct latr_merge *merge)
{
	int error;

	if (latr_parked_state(merge->folio) != LATR_PARKED)
		park_run(merge->vma, merge->folio);
	used++;
	error = latr_proceed(merge, merge);
	latr_unpark_folio(merge->folio);
	return error;
}

static struct latr_subscriber merges[] = { LATR_HANDLE(merge, NULL, merge_parked), {} };
static struct latr_subscriber moves[] = { LATR_HANDLE(migration, is_compaction, move_parked), {} };

struct latr_feature latr_migrate_feature = {
	.name = "migrate",
	.note = LATR_MIGRATION_BATCHES ? "KSM only, as this kernel batches compaction itself" : NULL,
	.part = {
		.needs = LATR_NEEDS(&latr_park_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(merges, LATR_MIGRATION_BATCHES ? NULL : moves),
		.stop = latr_parking_stop,
	},
};
