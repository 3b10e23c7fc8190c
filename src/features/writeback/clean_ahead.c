// SPDX-License-Identifier: GPL-2.0
/*
 * Clean the PTEs of many dirty pages under one flush.
 *
 * To clean a PTE is to make it read-only and clear its dirty bit, so that the next store
 * faults and dirties the folio again. The kernel does that before it writes a folio, and skips a
 * PTE that is clean already. It looks under the PTE's lock, and takes it that no TLB can
 * still write through a clean PTE.
 *
 * So the invariant is that no lock of a PTE that we have cleaned is dropped before the flush is
 * done and the folio has been marked dirty. Stores that get through before the flush land in a
 * folio that is dirty and has yet to be written. Later ones fault.
 */
#include "base/latr.h"

#include "compat/page_table.h"
#include "compat/parking.h"
#include "core/policy.h"
#include "features/writeback/clean_ahead.h"

/* The PTEs of one VMA that share a flush, from @start up to @end. @any says that there has been one. */
struct cleaning {
	struct vm_area_struct *vma;
	struct latr_leaf_locks leaves;
	unsigned long start, end;
	unsigned int ptes;
	bool any;
};

static void flush_and_unlock(struct cleaning *cleaning)
{
	if (cleaning->ptes && latr_guard(CLEAN_FLUSH)) {
		unsigned int ipis = latr_tlb_flush_range(cleaning->vma->vm_mm, cleaning->start,
							 cleaning->end);

		latr_count_many(LATR_IPIS_AVOIDED, cleaning->ptes * ipis);
		latr_count_force(LATR_FORCED_BATCH, ipis);
	}
	latr_count_many(LATR_WRITEBACK_CLEANED, cleaning->ptes);
	cleaning->ptes = 0;
	latr_leaves_unlock(&cleaning->leaves);
}

/* @last is the folio that the caller has marked dirty last. */
static void clean_pte(struct cleaning *cleaning, pte_t *pte, unsigned long address, struct folio **last)
{
	struct vm_area_struct *vma = cleaning->vma;
	pte_t old = ptep_get(pte);
	struct folio *folio;

	/* Parked PTEs have epochs of their own, and are left to the kernel. */
	if (!(pte_flags(old) & _PAGE_PRESENT) || pte_special(old) || (!pte_dirty(old) && !pte_write(old)))
		return;
	/* A clean folio is not about to be written, and marking it dirty would need its lock. */
	folio = page_folio(pte_page(old));
	if (folio->mapping != vma->vm_file->f_mapping || !folio_test_dirty(folio))
		return;

	old = ptep_modify_prot_start(vma, address, pte);
	ptep_modify_prot_commit(vma, address, pte, old, pte_mkclean(pte_wrprotect(old)));
	/* The kernel would do this too, so that the filesystem writes every block of the folio. */
	if (folio != *last)
		folio_mark_dirty(folio);
	*last = folio;

	if (!cleaning->ptes++)
		cleaning->start = address;
	cleaning->end = address + PAGE_SIZE;
	cleaning->any = true;
}

static void clean_range(struct cleaning *cleaning, unsigned long address, unsigned long end)
{
	while (address < end) {
		unsigned long next = pmd_addr_end(address, end);
		struct folio *last = NULL;
		enum latr_leaf_hold hold;
		struct latr_leaf leaf;

		hold = latr_leaf_hold(&cleaning->leaves, &leaf, cleaning->vma->vm_mm, address);
		if (hold == LATR_LEAF_BUSY) {
			flush_and_unlock(cleaning);
			continue;
		}
		/* A huge entry takes one flush for all its pages as it is. */
		if (hold == LATR_LEAF_HELD && latr_leaf_is_table(&leaf))
			for (; address < next; address += PAGE_SIZE)
				clean_pte(cleaning, latr_leaf_pte(&leaf, address), address, &last);
		address = next;
	}
}

/* The kernel tells MMU notifiers of each folio that it is about to write, even if its PTE is clean. */
static bool vma_suits(const struct latr_feature *feature, struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_MAYWRITE)) == (VM_SHARED | VM_MAYWRITE) &&
	       !(vma->vm_flags & ~LATR_PLAIN_VM_FLAGS) && !latr_device_walks_tables(vma->vm_mm) &&
	       latr_policy_allows(feature, vma->vm_mm) &&
	       latr_policy_expects_shootdown(vma->vm_mm);
}

struct visit {
	const struct latr_feature *feature;
	const struct latr_dirty_runs *dirty;
	bool worthwhile;
};

/* The lock of the file's reverse map keeps @vma and its page tables in place. */
static bool clean_mapping(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			  void *argument)
{
	pgoff_t first = vma->vm_pgoff, end = first + vma_pages(vma);
	struct cleaning cleaning = { vma };
	struct visit *visit = argument;
	unsigned int i;

	if (!vma_suits(visit->feature, vma))
		return true;
	for (i = 0; i < visit->dirty->nr; i++) {
		pgoff_t from = max(visit->dirty->base + visit->dirty->runs[i].first, first);
		pgoff_t to = min(visit->dirty->base + visit->dirty->runs[i].end, end);

		if (from < to)
			clean_range(&cleaning, vma->vm_start + PFN_PHYS(from - first),
				    vma->vm_start + PFN_PHYS(to - first));
	}
	flush_and_unlock(&cleaning);
	visit->worthwhile |= cleaning.any;
	return true;
}

/*
 * Clean the @dirty pages in each VMA that covers the locked @folio, the first of them. Each of those
 * pages may have been written through another. Returns false if no PTE needed it.
 */
bool latr_clean_ahead(const struct latr_feature *feature, struct folio *folio,
		      const struct latr_dirty_runs *dirty)
{
	struct visit visit = { feature, dirty };
	struct rmap_walk_control control = { .rmap_one = clean_mapping, .arg = &visit };

	might_sleep();
	latr_rmap_walk(folio, &control);
	return visit.worthwhile;
}
