// SPDX-License-Identifier: GPL-2.0
/* Visit the PTEs of a folio, without waiting for any sleeping lock. */
#include "base/latr.h"

#include "compat/mm/parking.h"
#include "compat/hooks/symbols.h"

#ifdef LATR_HAVE_CONST_ANON_LOCK
#define ANON_LOCK_FOLIO const struct folio
#else
#define ANON_LOCK_FOLIO struct folio
#endif

LATR_IMPORT(rmap_walk, void, struct folio *, struct rmap_walk_control *);
LATR_IMPORT(page_vma_mapped_walk, bool, struct page_vma_mapped_walk *);
LATR_IMPORT(folio_lock_anon_vma_read, struct anon_vma *, const struct folio *,
	    struct rmap_walk_control *);

struct latr_symbol *const latr_rmap_symbols[] = {
	&latr_symbol(rmap_walk),
	&latr_symbol(page_vma_mapped_walk),
	&latr_symbol(folio_lock_anon_vma_read),
	NULL
};

/* The kernel calls this through a pointer, which under IBT must lead to a function of ours. */
static struct anon_vma *lock_anon_vma(ANON_LOCK_FOLIO *folio, struct rmap_walk_control *control)
{
	return latr_call(folio_lock_anon_vma_read)(folio, control);
}

/* The folio must be locked. Returns false if the reverse map was busy. */
bool latr_rmap_walk(struct folio *folio, struct rmap_walk_control *control)
{
	control->try_lock = true;
	control->anon_lock = lock_anon_vma;
	latr_call(rmap_walk)(folio, control);
	return !control->contended;
}

bool latr_next_mapping(struct page_vma_mapped_walk *walk)
{
	return latr_call(page_vma_mapped_walk)(walk);
}
