/* SPDX-License-Identifier: GPL-2.0 */
/* What parking needs of the kernel: PTE bits, the reverse map, the LRU and the NUMA scanner. */
#ifndef LATR_COMPAT_PARKING_H
#define LATR_COMPAT_PARKING_H

#include <linux/mm_inline.h>
#include <linux/pagemap.h>
#include <linux/rmap.h>

#include "compat/compat.h"

/*
 * A parked PTE has given up only its present bit, and reads as PROT_NONE. The
 * kernel's own PROT_NONE drops _PAGE_USER as well, as does any later change of
 * protection. So that bit says exactly which PTEs latr may make present again.
 */
static inline bool latr_pte_is_parked(pte_t pte)
{
	return pte_protnone(pte) && (pte_flags(pte) & _PAGE_USER);
}

/* Park a present PTE, or unpark a parked one, under its lock. */
static inline void latr_pte_toggle(struct page_vma_mapped_walk *walk)
{
	pte_t old = ptep_modify_prot_start(walk->vma, walk->address, walk->pte);
	pteval_t new = pte_val(old) ^ (_PAGE_PRESENT | _PAGE_PROTNONE);

	/* Against L1TF, a PTE that is not present has its frame inverted. */
	ptep_modify_prot_commit(walk->vma, walk->address, walk->pte, old,
				__pte(flip_protnone_guard(pte_val(old), new, PTE_PFN_MASK)));
}

/* For DEFINE_FOLIO_VMA_WALK(). The kernel's own needs a hugetlb function that is not exported. */
#if !LATR_SINCE(6, 7)
#define folio_pgoff(folio) ((folio)->index)
#endif

/*
 * On 6.1, migration flushes for each page, and a batched unmap flushes even for
 * a PTE that no TLB can hold. A wrong guess for a backport costs only IPIs.
 */
#if LATR_SINCE(6, 4)
#define LATR_MIGRATION_BATCHES		true
#define LATR_FLAGS_NOT_FOR_PARKED	0
#else
#define LATR_MIGRATION_BATCHES		false
#define LATR_FLAGS_NOT_FOR_PARKED	TTU_BATCH_FLUSH
#endif

/* Compaction also moves drivers' pages, which only look mapped. */
static inline bool latr_is_user_folio(struct folio *folio)
{
#if LATR_SINCE(6, 4)
	return false;
#else
	return !__PageMovable(&folio->page);
#endif
}

/* Whether reclaim keeps a page that is young in @vma. */
#ifdef LATR_HAVE_RECENCY
#define latr_reclaim_heeds_young(vma)	vma_has_recency(vma)
#else
#define latr_reclaim_heeds_young(vma)	(!((vma)->vm_flags & VM_SEQ_READ))
#endif

const char *latr_parking_bypass(void);

bool latr_rmap_walk(struct folio *folio, struct rmap_walk_control *control);
bool latr_next_mapping(struct page_vma_mapped_walk *walk);

unsigned int latr_lru_peek(struct folio *isolated, unsigned long pages, unsigned long *pfns,
			   unsigned long *seen);

void latr_scanner_park(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		       bool *parked);
void latr_scanner_delay(struct mm_struct *mm, unsigned long delay);

extern struct latr_symbol *const latr_rmap_symbols[], *const latr_lru_symbols[];
extern struct latr_symbol *const latr_scanner_symbols[];

#endif /* LATR_COMPAT_PARKING_H */
