// SPDX-License-Identifier: GPL-2.0
/*
 * Purge part of a VMA by clearing its pages and leaving them mapped. No translation changes,
 * so there is nothing to flush, and every thread sees the zeroes at once.
 *
 * The kernel would have given the program new pages, and left the old ones to whoever else
 * has them. So a page is cleared only if it is the program's alone, and is in the state that a
 * new page would be in after a write: small, writable, dirty, and not lazy-free.
 */
#include "base/latr.h"

#include "compat/mm/anon.h"
#include "compat/mm/page_table.h"
#include "dontneed/zero_in_place.h"

/* These bound the walk of a sparse range: in chunks with pages, and in page tables. */
#define MOST_PIECES	64
#define MOST_TABLES	16

/* The resident pages of one chunk. Packed, as Ubuntu allows a stack frame only 1 KiB. */
struct piece {
	unsigned long pages;
	u32 offset;	/* from the base of the plan; dontneed.c bounds the length of a purge */
} __packed;

struct plan {
	unsigned long base;
	unsigned int nr, tables;
	struct piece pieces[MOST_PIECES];
};

static bool is_lazy_free(const struct latr_purge *purge)
{
	return purge->retention->stands_in == LATR_FOR_LAZY_FREE;
}

/* In private memory, only a page that is this process's alone is writable. */
static __always_inline bool pte_suits(pte_t pte)
{
	if (!pte_present(pte))
		return !latr_guard(SWAPPED);
	if (pte_special(pte))
		return latr_pte_is_zero_page(pte);
	return (pte_write(pte) || !latr_guard(EXCLUSIVE)) && (pte_dirty(pte) || !latr_guard(DIRTY));
}

/* MADV_FREE has nothing to do for the shared zero page, or for a page that it has marked before. */
static bool is_free_already(pte_t pte)
{
	return pte_present(pte) && (pte_special(pte) ||
				    (!pte_dirty(pte) && !folio_test_swapbacked(page_folio(pte_page(pte)))));
}

static bool any_of_eight(const pte_t *ptes)
{
	return native_pte_val(ptes[0]) | native_pte_val(ptes[1]) | native_pte_val(ptes[2]) | native_pte_val(ptes[3]) |
	       native_pte_val(ptes[4]) | native_pte_val(ptes[5]) | native_pte_val(ptes[6]) | native_pte_val(ptes[7]);
}

/* Under the table's lock, as a release makes a PTE look empty for a moment. */
static enum latr_stat plan_table(struct latr_purge *purge, struct plan *plan, pte_t *entry,
				 unsigned long start, unsigned long end)
{
	pte_t *first = entry, *last = entry + PHYS_PFN(end - start);
	struct piece *piece = NULL;

	for (; entry < last; entry++) {
		pte_t pte = ptep_get(entry);
		unsigned long offset;

		/* A purged stack is mostly empty. */
		if (!native_pte_val(pte) && entry + 8 <= last && !any_of_eight(entry)) {
			entry += 7;
			continue;
		}
		if (pte_none(pte) || (is_lazy_free(purge) && is_free_already(pte)))
			continue;
		if (!pte_suits(pte))
			return LATR_FALLBACK_PAGE;
		if (++purge->found > purge->most_pages)
			return LATR_FALLBACK_TOO_LARGE;

		offset = start - plan->base + (entry - first) * PAGE_SIZE;
		if (!piece || offset - piece->offset >= LATR_CHUNK_SIZE) {
			if (plan->nr == MOST_PIECES)
				return LATR_FALLBACK_TOO_LARGE;
			piece = &plan->pieces[plan->nr++];
			*piece = (struct piece){ .offset = round_down(offset, LATR_CHUNK_SIZE) };
		}
		piece->pages |= BIT(PHYS_PFN(offset - piece->offset));
	}
	return LATR_GO_AHEAD;
}

/* Find the resident pages before any is cleared, so that a purge that is too large wastes little. */
static enum latr_stat make_plan(struct latr_purge *purge, struct plan *plan, unsigned long start,
				unsigned long end)
{
	enum latr_stat fallback = LATR_GO_AHEAD;
	struct latr_leaf leaf;

	plan->base = round_down(start, LATR_CHUNK_SIZE);
	plan->nr = 0;
	plan->tables = 0;
	for (; start < end && fallback == LATR_GO_AHEAD; start = pmd_addr_end(start, end)) {
		if (!latr_leaf_lock(&leaf, purge->zeroes->share.mm, start))
			continue;
		if (!latr_leaf_is_table(&leaf))
			fallback = LATR_FALLBACK_PAGE;
		else if (++plan->tables > MOST_TABLES)
			fallback = LATR_FALLBACK_TOO_LARGE;
		else
			fallback = plan_table(purge, plan, latr_leaf_pte(&leaf, start), start,
					      pmd_addr_end(start, end));
		latr_leaf_unlock(&leaf);
	}
	return fallback;
}

static bool folio_suits(const struct latr_purge *purge, struct folio *folio,
			const struct vm_area_struct *vma)
{
	/* A reference to a large folio does not say which page it is for. */
	if (folio_test_large(folio))
		return false;
	if (PageHWPoison(&folio->page) || (!latr_folio_only_mapped(folio) && latr_guard(PINNED)))
		return false;
	/* Each MADV_FREE that the kernel does leaves this state, which a dirty PTE overrides. */
	if (!folio_test_swapbacked(folio) && !is_lazy_free(purge) && latr_guard(DIRTY))
		return false;
	return latr_folio_belongs_to(folio, vma->anon_vma) || !latr_guard(EXCLUSIVE) ||
	       !latr_guard(PLAIN_MEMORY);
}

/* Returns the pages that are retained now, or 0 if one did not suit. @fresh gets those cleared. */
static unsigned long zero_ptes(struct latr_purge *purge, struct latr_claim *claim,
			       const struct vm_area_struct *vma, pte_t *ptes, unsigned long pages,
			       unsigned long *fresh)
{
	unsigned long rest;

	for (rest = pages; rest; rest &= rest - 1) {
		unsigned long bit = BIT(__ffs(rest));
		pte_t pte = ptep_get(ptes + __ffs(rest));
		struct folio *folio;
		bool suits, clears;

		if (pte_none(pte))
			continue;
		if (!pte_suits(pte))
			return 0;
		if (!pte_present(pte) || pte_special(pte)) {
			*fresh |= bit & claim->added;
			continue;
		}

		/* The lock keeps out reclaim, which has perhaps just found the page in use. */
		folio = page_folio(pte_page(pte));
		if (!folio_trylock(folio))
			return 0;
		suits = folio_suits(purge, folio, vma) && latr_claim_admits(claim, folio);
		/* A page that was retained and has stayed zero only has to keep waiting. */
		clears = suits && ((claim->added & bit) || !latr_page_is_zero(pte_page(pte)));
		if (clears && latr_guard(ZERO))
			clear_page(folio_address(folio));
		folio_unlock(folio);
		if (!suits)
			return 0;
		if (!clears)
			continue;
		*fresh |= bit;
		purge->outcome.prepared++;
		purge->outcome.used += !(claim->added & bit);
	}
	return pages;
}

static enum latr_stat zero_piece(struct latr_purge *purge, struct vm_area_struct *vma,
				 unsigned long address, unsigned long pages)
{
	unsigned long retained = 0, fresh = 0;
	struct latr_claim claim;
	enum latr_stat fallback;
	struct latr_leaf leaf;

	fallback = latr_claim_begin(&claim, purge->retention, purge->zeroes, vma, address, pages);
	if (fallback != LATR_GO_AHEAD)
		return fallback;
	if (latr_leaf_lock(&leaf, vma->vm_mm, address)) {
		if (latr_leaf_is_table(&leaf))
			retained = zero_ptes(purge, &claim, vma, latr_leaf_pte(&leaf, address), pages, &fresh);
		latr_leaf_unlock(&leaf);
	}
	latr_claim_end(&claim, retained, fresh & retained);
	return retained ? LATR_GO_AHEAD : LATR_FALLBACK_PAGE;
}

/*
 * Make @start up to @end read as zeroes. @vma covers the range, and is locked. After a reason
 * to fall back, some of the range may be done; the kernel's own purge then gives the same result.
 */
enum latr_stat latr_zero_in_place(struct latr_purge *purge, struct vm_area_struct *vma,
				  unsigned long start, unsigned long end)
{
	enum latr_stat fallback = latr_may_retain(purge->zeroes, vma);
	struct plan plan LATR_UNINITIALIZED;
	unsigned int i;

	if (fallback == LATR_GO_AHEAD)
		fallback = make_plan(purge, &plan, start, end);
	if (fallback != LATR_GO_AHEAD)
		return fallback;
	/* Memory that has only been read has zero pages, and no reverse map to find them by. */
	if (plan.nr && !vma->anon_vma)
		return LATR_FALLBACK_MAPPING;
	for (i = 0; i < plan.nr && fallback == LATR_GO_AHEAD; i++)
		fallback = zero_piece(purge, vma, plan.base + plan.pieces[i].offset, plan.pieces[i].pages);
	return fallback;
}
