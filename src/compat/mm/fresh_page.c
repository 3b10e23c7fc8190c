// SPDX-License-Identifier: GPL-2.0
/* Map a new page of zeroes, with the steps that do_anonymous_page() takes for a write. */
#include "base/latr.h"

#include <linux/highmem.h>
#include <linux/memcontrol.h>

#include "compat/hooks/symbols.h"
#include "compat/mm/anon.h"

#ifdef CONFIG_MEMCG
LATR_IMPORT(__mem_cgroup_charge, int, struct folio *, struct mm_struct *, gfp_t);
#endif
LATR_IMPORT(folio_add_lru_vma, void, struct folio *, struct vm_area_struct *);
LATR_IMPORT_AS(drain_own_batches, "lru_add_drain", void, void);

/* The first kernels that take a folio here ignore the flags. */
#ifdef LATR_HAVE_NEW_FOLIO_RMAP
LATR_IMPORT_AS(add_rmap, "folio_add_new_anon_rmap", void, struct folio *, struct vm_area_struct *,
	       unsigned long, latr_word);
#define add_rmap(folio, vma, address)	latr_call(add_rmap)(folio, vma, address, (__force int)RMAP_EXCLUSIVE)
#else
LATR_IMPORT_AS(add_rmap, "page_add_new_anon_rmap", void, struct page *, struct vm_area_struct *,
	       unsigned long);
#define add_rmap(folio, vma, address)	latr_call(add_rmap)(&(folio)->page, vma, address)
#endif

struct latr_symbol *const latr_fresh_page_symbols[] = {
#ifdef CONFIG_MEMCG
	&latr_symbol(__mem_cgroup_charge),
#endif
	&latr_symbol(folio_add_lru_vma),
	&latr_symbol(drain_own_batches),
	&latr_symbol(add_rmap),
	NULL
};

/* A page for @address, charged to its cgroup. NULL if getting one would take any reclaim. */
struct folio *latr_fresh_page_get(struct vm_area_struct *vma, unsigned long address)
{
	const gfp_t gfp = (GFP_HIGHUSER_MOVABLE & ~__GFP_RECLAIM) | __GFP_NOWARN | __GFP_NOMEMALLOC;
	struct page *page = alloc_page_vma(gfp | __GFP_ZERO, vma, address);
	struct folio *folio;

	if (!page)
		return NULL;
	folio = page_folio(page);
#ifdef CONFIG_MEMCG
	if (!mem_cgroup_disabled() && latr_call(__mem_cgroup_charge)(folio, vma->vm_mm, gfp)) {
		folio_put(folio);
		return NULL;
	}
#endif
	/* Its barrier puts the zeroes before the PTE. */
	__folio_mark_uptodate(folio);
	return folio;
}

/*
 * Under the lock of @pte, which is empty. This takes over the reference to @folio. The
 * PTE is left clean, so that it shows whether the program writes.
 */
void latr_fresh_page_map(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			 pte_t *pte)
{
	pte_t value = pfn_pte(folio_pfn(folio), vma->vm_page_prot);

#ifdef LATR_HAVE_MKWRITE_VMA
	value = pte_mkwrite_novma(value);
#else
	value = pte_mkwrite(value);
#endif
	latr_count_anon_pages(vma->vm_mm, 1);
	add_rmap(folio, vma, address);
	latr_call(folio_add_lru_vma)(folio, vma);
	/* In this CPU's batch it would stay charged after its release, out of reach of reclaim. */
	if (latr_guard(OUT_OF_BATCH))
		latr_call(drain_own_batches)();
	set_pte_at(vma->vm_mm, address, pte, value);
}
