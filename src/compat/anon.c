// SPDX-License-Identifier: GPL-2.0
/* Anonymous memory: its reverse map, its counters, its locks, and making a page of it. */
#include "base/latr.h"

#include <linux/highmem.h>
#include <linux/ksm.h>
#include <linux/memcontrol.h>

#include "compat/anon.h"
#include "compat/symbols.h"

#ifdef LATR_HAVE_ANON_RMAP_TREE
#define TREE_FUNCTION(name)	"anon_rmap_tree_" name
#define tree_of(anon_vma)	(anon_vma)
#else
#define TREE_FUNCTION(name)	"anon_vma_interval_tree_" name
#define tree_of(anon_vma)	(&(anon_vma)->rb_root)
#endif

LATR_IMPORT_AS(rmap_first, TREE_FUNCTION("iter_first"), struct anon_vma_chain *, void *,
	       pgoff_t, pgoff_t);
LATR_IMPORT_AS(rmap_next, TREE_FUNCTION("iter_next"), struct anon_vma_chain *,
	       struct anon_vma_chain *, pgoff_t, pgoff_t);
LATR_IMPORT(__put_anon_vma, void, struct anon_vma *);

struct anon_vma_chain *latr_rmap_first(struct anon_vma *anon_vma, pgoff_t first, pgoff_t last)
{
	return latr_call(rmap_first)(tree_of(anon_vma), first, last);
}

struct anon_vma_chain *latr_rmap_next(struct anon_vma_chain *link, pgoff_t first, pgoff_t last)
{
	return latr_call(rmap_next)(link, first, last);
}

/* May sleep, and take the anon_vma's lock. */
void latr_anon_vma_put(struct anon_vma *anon_vma)
{
	if (atomic_dec_and_test(&anon_vma->refcount))
		latr_call(__put_anon_vma)(anon_vma);
}

/* The kernel's count is inline, or is not exported, or is inline and calls what is not exported. */
#if defined(LATR_HAVE_TOTAL_MAPCOUNT)
LATR_IMPORT_AS(count_mappings, "folio_total_mapcount", int, struct folio *);
#define count_mappings(folio) \
	(folio_test_large(folio) ? latr_call(count_mappings)(folio) : atomic_read(&(folio)->_mapcount) + 1)
#define MAPCOUNT_SYMBOL		(&latr_symbol(count_mappings))
#elif defined(LATR_HAVE_INLINE_MAPCOUNT)
#define count_mappings(folio)	folio_mapcount(folio)
#define MAPCOUNT_SYMBOL		NULL
#else
LATR_IMPORT_AS(count_mappings, "folio_mapcount", int, struct folio *);
#define count_mappings(folio)	latr_call(count_mappings)(folio)
#define MAPCOUNT_SYMBOL		(&latr_symbol(count_mappings))
#endif

struct latr_symbol *const latr_mapcount_symbols[] = { MAPCOUNT_SYMBOL, NULL };

/* How many of the folio's references belong to page tables. */
int latr_folio_mapcount(struct folio *folio)
{
	return count_mappings(folio);
}

/* For an isolated folio of a file: whether it has a reference that the kernel cannot account for. */
bool latr_folio_has_strays(struct folio *folio)
{
	return folio_ref_count(folio) !=
	       1 + latr_folio_mapcount(folio) + folio_nr_pages(folio) + folio_test_private(folio);
}

#ifdef LATR_HAVE_FOLIO_RMAP
LATR_IMPORT_AS(remove_rmap, "folio_remove_rmap_ptes", void, struct folio *, struct page *, int,
	       struct vm_area_struct *);
#define remove_rmap(page, vma)	latr_call(remove_rmap)(page_folio(page), page, 1, vma)
#else
LATR_IMPORT_AS(remove_rmap, "page_remove_rmap", void, struct page *, struct vm_area_struct *,
	       bool);
#define remove_rmap(page, vma)	latr_call(remove_rmap)(page, vma, false)
#endif

void latr_count_anon_pages(struct mm_struct *mm, long pages)
{
#ifdef LATR_HAVE_PERCPU_RSS
	percpu_counter_add(&mm->rss_stat[MM_ANONPAGES], pages);
#else
	atomic_long_add(pages, &mm->rss_stat.count[MM_ANONPAGES]);
#endif
}

/* Account for an anonymous page whose PTE is gone, under that PTE's lock. */
void latr_page_unmapped(struct page *page, struct vm_area_struct *vma)
{
	latr_count_anon_pages(vma->vm_mm, -1);
	remove_rmap(page, vma);
}

#if defined(CONFIG_KSM) && defined(LATR_HAVE_KSM_ZERO_PAGES)
#define KSM_COUNTS_ZERO_PAGES
LATR_DATA(ksm_zero_pages);
#endif

/* The same for a PTE of the shared zero page. KSM marks those that it made dirty, and counts them. */
void latr_zero_page_unmapped(struct mm_struct *mm, pte_t pte)
{
#ifdef KSM_COUNTS_ZERO_PAGES
	if (pte_dirty(pte)) {
		atomic_long_dec((atomic_long_t *)latr_symbol(ksm_zero_pages).address);
		atomic_long_dec((atomic_long_t *)&mm->ksm_zero_pages);
	}
#endif
}

#ifdef CONFIG_PER_VMA_LOCK
LATR_IMPORT(lock_vma_under_rcu, struct vm_area_struct *, struct mm_struct *, unsigned long);
#endif

/* Read-lock the VMA at @address alone. NULL means that the caller needs the mmap lock. */
struct vm_area_struct *latr_vma_lock(struct mm_struct *mm, unsigned long address)
{
#ifdef CONFIG_PER_VMA_LOCK
	return latr_call(lock_vma_under_rcu)(mm, address);
#else
	return NULL;
#endif
}

void latr_vma_unlock(struct vm_area_struct *vma)
{
#ifdef CONFIG_PER_VMA_LOCK
	vma_end_read(vma);
#endif
}

struct latr_symbol *const latr_anon_symbols[] = {
	&latr_symbol(rmap_first),
	&latr_symbol(rmap_next),
	&latr_symbol(__put_anon_vma),
	&latr_symbol(remove_rmap),
#ifdef KSM_COUNTS_ZERO_PAGES
	&latr_symbol(ksm_zero_pages),
#endif
#ifdef CONFIG_PER_VMA_LOCK
	&latr_symbol(lock_vma_under_rcu),
#endif
	NULL
};

/* A new page of zeroes is mapped with the steps that do_anonymous_page() takes for a write. */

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
 * PTE is left clean, so that it shows whether the program writes. latr_fresh_pages_settle() must follow.
 */
void latr_fresh_page_map(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			 pte_t *pte)
{
	latr_count_anon_pages(vma->vm_mm, 1);
	add_rmap(folio, vma, address);
	latr_call(folio_add_lru_vma)(folio, vma);
	set_pte_at(vma->vm_mm, address, pte, latr_writable_pte(folio, vma));
}

/* In this CPU's batch of the LRU, a page would stay charged after its release, out of reach of reclaim. */
void latr_fresh_pages_settle(void)
{
	if (latr_guard(OUT_OF_BATCH))
		latr_call(drain_own_batches)();
}
