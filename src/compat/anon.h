/* SPDX-License-Identifier: GPL-2.0 */
/* Anonymous memory: its reverse map, its counters, its locks, and making a page of it. */
#ifndef LATR_COMPAT_ANON_H
#define LATR_COMPAT_ANON_H

#include <linux/mm.h>
#include <linux/rmap.h>
#include <linux/uio.h>

#include "compat/compat.h"
#include "compat/gather.h"

/* The VMAs that may map pages @first to @last of @anon_vma, whose lock is held. */
#define latr_for_each_mapping(link, anon_vma, first, last) \
	for (link = latr_rmap_first(anon_vma, first, last); link; \
	     link = latr_rmap_next(link, first, last))

struct anon_vma_chain *latr_rmap_first(struct anon_vma *anon_vma, pgoff_t first, pgoff_t last);
struct anon_vma_chain *latr_rmap_next(struct anon_vma_chain *link, pgoff_t first, pgoff_t last);
void latr_anon_vma_put(struct anon_vma *anon_vma);

/* An anonymous folio's mapping is its anon_vma, with a tag in the lowest bits. */
static inline bool latr_folio_belongs_to(struct folio *folio, const struct anon_vma *anon_vma)
{
	return (unsigned long)READ_ONCE(folio->mapping) == (unsigned long)anon_vma + 1;
}

static inline void latr_folio_set_owner(struct folio *folio, struct anon_vma *anon_vma)
{
	WRITE_ONCE(folio->mapping, (void *)anon_vma + 1);
}

/* The clean PTE of a private page that may be written. */
static inline pte_t latr_writable_pte(struct folio *folio, const struct vm_area_struct *vma)
{
#ifdef LATR_HAVE_MKWRITE_VMA
	return pte_mkwrite_novma(pfn_pte(folio_pfn(folio), vma->vm_page_prot));
#else
	return pte_mkwrite(pfn_pte(folio_pfn(folio), vma->vm_page_prot));
#endif
}

int latr_folio_mapcount(struct folio *folio);
bool latr_folio_has_strays(struct folio *folio);
void latr_count_anon_pages(struct mm_struct *mm, long pages);
void latr_page_unmapped(struct page *page, struct vm_area_struct *vma);
void latr_zero_page_unmapped(struct mm_struct *mm, pte_t pte);

struct folio *latr_fresh_page_get(struct vm_area_struct *vma, unsigned long address);
void latr_fresh_page_map(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			 pte_t *pte);
void latr_fresh_pages_settle(void);

struct vm_area_struct *latr_vma_lock(struct mm_struct *mm, unsigned long address);
void latr_vma_unlock(struct vm_area_struct *vma);

/* Whether the kernel has move_pages(). */
#if LATR_SINCE(7, 2)
#define LATR_MOVES_PAGES	IS_ENABLED(CONFIG_NUMA_MIGRATION)
#else
#define LATR_MOVES_PAGES	(IS_ENABLED(CONFIG_NUMA) && IS_ENABLED(CONFIG_MIGRATION))
#endif

/* Whether process_madvise() can purge the caller's own memory without passing do_madvise(). */
#ifdef LATR_HAVE_MADVISE_GATHER
#define LATR_PROCESS_MADVISE_PURGES	1
#else
#define LATR_PROCESS_MADVISE_PURGES	0
#endif

/* Take the next range of the vector that process_madvise() has imported. */
static inline struct iovec latr_next_range(struct iov_iter *ranges)
{
	struct iovec range = {};

#if LATR_PROCESS_MADVISE_PURGES
	range = (struct iovec){ iter_iov_addr(ranges), iter_iov_len(ranges) };
#endif
	iov_iter_advance(ranges, range.iov_len);
	return range;
}

extern struct latr_symbol *const latr_anon_symbols[], *const latr_mapcount_symbols[];
extern struct latr_symbol *const latr_fresh_page_symbols[];

/* frames.c takes folios out of a list that the kernel is about to free, and maps them again. */

/* A quick guess, by the first of its pages. */
static __always_inline bool latr_freeing_is_anonymous(const struct latr_freeing *freeing)
{
	return freeing->nr && PageAnon(latr_entry_page(freeing->entries[0]));
}

const char *latr_frames_bypass(void);
bool latr_may_get_middle_sizes(const struct vm_area_struct *vma);
unsigned int latr_frames_pick(struct latr_freeing *freeing, struct folio **stack, unsigned int nr,
			      unsigned int most);
bool latr_vma_prepare(struct vm_area_struct *vma, unsigned int flags);
bool latr_frame_reuse(struct folio *folio, struct vm_area_struct *vma, unsigned long address, pte_t *pte);
unsigned int latr_frames_map_ahead(struct folio **folios, unsigned int nr, struct vm_area_struct *vma,
				   unsigned long address, pte_t *pte);
void latr_frames_free(struct folio **folios, unsigned int nr);

extern struct latr_symbol *const latr_frame_symbols[];

#endif /* LATR_COMPAT_ANON_H */
