// SPDX-License-Identifier: GPL-2.0
/* Give a file's held pages back before the kernel takes them out of the page cache. */
#include "base/latr.h"

#include <linux/pagemap.h>

#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "recycle/recycle_bin.h"
#include "core/state_ring.h"

/* A bin that has nothing of this file stays, as emptying it would flush other threads. */
static void drain_file(const struct address_space *mapping)
{
	latr_rings_drain(cpu_possible_mask);
	latr_bins_drop_file(mapping);
}

LATR_ORIGINAL(invalidate_mapping_pages, unsigned long, struct address_space *, pgoff_t, pgoff_t);

/* This skips pages with stray references, and 9p would go on serving their old data. */
static unsigned long drain_then_invalidate(struct address_space *mapping, pgoff_t first,
					   pgoff_t last)
{
	unsigned long dropped;

	drain_file(mapping);
	dropped = latr_original(invalidate_mapping_pages)(mapping, first, last);
	latr_wrapper_done();
	return dropped;
}

static bool invalidation_needs_drain(struct ftrace_regs *regs)
{
	const struct address_space *mapping = (void *)latr_arg(regs, 0);

	return READ_ONCE(mapping->nrpages) &&
	       (latr_rings_have_states() || latr_bins_may_hold(mapping)) && latr_guard(INVALIDATE);
}

LATR_WRAPPER(invalidate_mapping_pages, invalidation_needs_drain, drain_then_invalidate);

LATR_ORIGINAL(truncate_inode_partial_folio, bool, struct folio *, loff_t, loff_t);

/* A hole in a large folio frees nothing unless the folio can be split. */
static bool drain_then_split(struct folio *folio, loff_t start, loff_t end)
{
	bool gone;

	drain_file(folio->mapping);
	gone = latr_original(truncate_inode_partial_folio)(folio, start, end);
	latr_wrapper_done();
	return gone;
}

static bool hole_needs_drain(struct ftrace_regs *regs)
{
	struct folio *folio = (struct folio *)latr_arg(regs, 0);

	return folio_test_large(folio) && latr_guard(TRUNCATE) &&
	       (latr_rings_have_large_folios() ||
		(folio->mapping && latr_bins_may_hold(folio->mapping)));
}

LATR_WRAPPER(truncate_inode_partial_folio, hole_needs_drain, drain_then_split);

LATR_ORIGINAL(truncate_inode_pages_range, void, struct address_space *, loff_t, loff_t);

/* Truncation, deletion and unmounting would succeed anyway, but free no page that we hold. */
static void drain_then_truncate(struct address_space *mapping, loff_t start, loff_t end)
{
	drain_file(mapping);
	latr_wrapper_linger();
	latr_original(truncate_inode_pages_range)(mapping, start, end);
	latr_bins_drop_file(mapping);
	latr_linger_done();
}

/*
 * A bin would keep the pages for good. A ring would not, but the budget counts
 * on the page cache to keep the rest of a large folio.
 */
static bool removal_needs_drain(struct ftrace_regs *regs)
{
	struct address_space *mapping = (void *)latr_arg(regs, 0);

	if (latr_bins_may_hold(mapping))
		return latr_guard(RECYCLE_TRUNCATE);
	return READ_ONCE(mapping->nrpages) > 1 && mapping_large_folio_support(mapping) &&
	       latr_rings_have_large_folios() && latr_guard(TRUNCATE);
}

LATR_WRAPPER(truncate_inode_pages_range, removal_needs_drain, drain_then_truncate);

LATR_ORIGINAL(invalidate_inode_pages2_range, int, struct address_space *, pgoff_t, pgoff_t);

/* As for O_DIRECT. */
static int drain_then_remove(struct address_space *mapping, pgoff_t first, pgoff_t last)
{
	int result;

	drain_file(mapping);
	latr_wrapper_linger();
	result = latr_original(invalidate_inode_pages2_range)(mapping, first, last);
	/* That may have slept while readers went on. */
	latr_bins_drop_file(mapping);
	latr_linger_done();
	return result;
}

LATR_WRAPPER(invalidate_inode_pages2_range, removal_needs_drain, drain_then_remove);

struct latr_symbol *const latr_drain_file_symbols[] = {
	&latr_hook(invalidate_mapping_pages),
	&latr_hook(truncate_inode_partial_folio),
	&latr_hook(truncate_inode_pages_range),
	&latr_hook(invalidate_inode_pages2_range),
	NULL
};
