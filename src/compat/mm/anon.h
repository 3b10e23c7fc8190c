/* SPDX-License-Identifier: GPL-2.0 */
/* Anonymous memory: its reverse map, its counters and its locks. */
#ifndef LATR_COMPAT_ANON_H
#define LATR_COMPAT_ANON_H

#include <linux/mm.h>
#include <linux/rmap.h>

/* The VMAs that may map pages @first to @last of @anon_vma, whose lock is held. */
#define latr_for_each_mapping(link, anon_vma, first, last) \
	for (link = latr_rmap_first(anon_vma, first, last); link; \
	     link = latr_rmap_next(link, first, last))

struct anon_vma_chain *latr_rmap_first(struct anon_vma *anon_vma, pgoff_t first, pgoff_t last);
struct anon_vma_chain *latr_rmap_next(struct anon_vma_chain *link, pgoff_t first, pgoff_t last);
void latr_anon_vma_put(struct anon_vma *anon_vma);

int latr_folio_mapcount(struct folio *folio);
void latr_page_unmapped(struct page *page, struct vm_area_struct *vma);
void latr_split_huge_pmd(struct vm_area_struct *vma, unsigned long address);

struct vm_area_struct *latr_vma_lock(struct mm_struct *mm, unsigned long address);
void latr_vma_unlock(struct vm_area_struct *vma);

/* From 6.13, process_madvise() takes any advice for the caller's own memory. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define LATR_HAVE_PROCESS_DONTNEED
#endif

extern struct latr_symbol *const latr_anon_symbols[], *const latr_mapcount_symbols[];

#endif /* LATR_COMPAT_ANON_H */
