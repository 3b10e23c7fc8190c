// SPDX-License-Identifier: GPL-2.0
/*
 * The migrate feature: park what KSM is about to merge, and what compaction is about to
 * move, so that many pages share one flush. park/park.c defines parking.
 */
#include "base/latr.h"

#include <linux/migrate_mode.h>

#include "compat/mm/page_table.h"
#include "compat/mm/parking.h"
#include "core/drain/triggers.h"
#include "park/park.h"
#include "park/parked_set.h"
#include "park/unpark.h"

/* The most pages to park ahead of ksmd. */
#define MAX_WINDOW 256

LATR_FEATURE(migrate);
LATR_COUNTER(migrate_parked);

/* Only ksmd merges, so these need no lock. */
static struct latr_parking merging;
static unsigned int window = 1, used;

static bool is_compaction(int reason)
{
	return reason == MR_COMPACTION;
}

/* Park a list of isolated folios. */
static void park_list(struct list_head *folios)
{
	struct latr_parking parking = {};
	struct folio *folio;

	if (!latr_parking_begin(&parking, &latr_migrate_feature, &latr_migrate_parked, true))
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

	if (!latr_parking_begin(&merging, &latr_migrate_feature, &latr_migrate_parked, true))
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

LATR_ORIGINAL(try_to_merge_one_page);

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
	struct page *page = latr_arg(regs, try_to_merge_one_page, page);

	return page != latr_arg(regs, try_to_merge_one_page, shared) && !PageCompound(page);
}

LATR_WRAPPER(try_to_merge_one_page, merge_concerns_us, merge_parked, .called_locally = true);

static const struct latr_move_client compaction = { is_compaction, park_list, latr_unpark_list };

static int start_migrate(void)
{
	if (!LATR_MIGRATION_BATCHES)
		latr_moves_set_client(&compaction);
	return 0;
}

static void stop_migrate(void)
{
	latr_moves_set_client(NULL);
	latr_parking_stop();
}

static struct latr_symbol *const merge_symbols[] = {
	IS_ENABLED(CONFIG_KSM) ? &latr_hook(try_to_merge_one_page) : NULL,
	NULL
};

struct latr_feature latr_migrate_feature = {
	.name = "migrate",
	.note = LATR_MIGRATION_BATCHES ? "KSM only, as this kernel batches compaction itself" : NULL,
	.part = {
		.needs = LATR_NEEDS(&latr_park_part, LATR_MIGRATION_BATCHES ? NULL : &latr_moves_part),
		.hooks = LATR_TABLES(merge_symbols),
		.counters = LATR_COUNTERS(&latr_migrate_parked),
		.start = start_migrate,
		.stop = stop_migrate,
	},
};
