// SPDX-License-Identifier: GPL-2.0
/*
 * Purge part of a VMA by clearing its pages. No translation changes, so there
 * is nothing to flush, and every thread sees the zeroes at once.
 */
#include "base/latr.h"

#include <linux/mmu_notifier.h>

#include "compat/mm/page_table.h"
#include "zeroes/retained.h"
#include "dontneed/zero_in_place.h"
#include "zeroes/zero_release.h"

/* Pages of one chunk, which one leaf maps. */
struct piece {
	unsigned long address;
	unsigned int first, last;	/* bits of the chunk */
	unsigned long zeroed;
	struct folio *accepted;
};

/* Nobody else may see the page: the kernel would have left them its old contents. */
static bool zero_page_of(struct piece *piece, struct page *page, bool writable)
{
	struct folio *folio = page_folio(page);

	if ((!writable && latr_guard(EXCLUSIVE)) || PageHWPoison(page))
		return false;
	if (folio != piece->accepted && !latr_folio_only_mapped(folio) && latr_guard(PINNED))
		return false;
	piece->accepted = folio;
	if (latr_guard(ZERO))
		clear_page(page_address(page));
	return true;
}

static bool zero_ptes(struct piece *piece, pte_t *entry)
{
	unsigned int bit;

	for (bit = piece->first; bit <= piece->last; bit++) {
		pte_t pte = ptep_get(entry++);

		if (pte_none(pte))
			continue;
		if (!pte_present(pte)) {
			if (latr_guard(SWAPPED))
				return false;
			continue;
		}
		/* In private memory, only a page that is this process's alone is writable. */
		if (!latr_pte_is_zero_page(pte) &&
		    (pte_special(pte) || !zero_page_of(piece, pte_page(pte), pte_write(pte))))
			return false;
		piece->zeroed |= BIT(bit);
	}
	return true;
}

static bool zero_leaf(struct piece *piece, struct latr_leaf *leaf)
{
	struct page *page;
	unsigned int bit;

	if (latr_leaf_is_table(leaf))
		return zero_ptes(piece, latr_leaf_pte(leaf, piece->address));
	if (pmd_none(leaf->value))
		return true;
	if (!pmd_present(leaf->value) || !pmd_write(leaf->value))
		return false;

	page = latr_leaf_huge_page(leaf, piece->address);
	for (bit = piece->first; bit <= piece->last; bit++) {
		if (!zero_page_of(piece, page++, true))
			return false;
		piece->zeroed |= BIT(bit);
	}
	return true;
}

static bool zero_piece(struct piece *piece, struct mm_struct *mm)
{
	bool confirmed = false, done = true;
	struct latr_leaf leaf;

	rcu_read_lock();
	while (!confirmed && latr_leaf_find(&leaf, mm, piece->address)) {
		spin_lock(leaf.lock);
		confirmed = latr_leaf_confirm(&leaf);
		if (confirmed)
			done = zero_leaf(piece, &leaf);
		spin_unlock(leaf.lock);
	}
	rcu_read_unlock();
	return done;
}

/* A private file mapping would read its file again, and the kernel refuses a locked one. */
static bool is_plain_memory(struct vm_area_struct *vma)
{
	unsigned long allowed = LATR_PLAIN_VM_FLAGS & ~(VM_SHARED | VM_LOCKED | VM_LOCKONFAULT);

	if (!vma->anon_vma)
		return false;
	return (vma_is_anonymous(vma) && !vma->vm_file && !(vma->vm_flags & ~allowed)) ||
	       !latr_guard(PLAIN_MEMORY);
}

/*
 * Make @start up to @end read as zeroes, and set @*found if that took a page.
 * @vma covers the range, and is locked. After a reason to fall back, some of
 * the range may be done; the kernel's own purge then gives the same result.
 */
enum latr_stat latr_zero_in_place(struct latr_mm *record, struct vm_area_struct *vma,
				  unsigned long start, unsigned long end, bool *found)
{
	if (!is_plain_memory(vma))
		return LATR_FALLBACK_MAPPING;
	if (mm_has_notifiers(record->mm) && latr_guard(NOTIFIER))
		return LATR_FALLBACK_NOTIFIER;

	while (start < end) {
		pgoff_t index = vma->vm_pgoff + PHYS_PFN(start - vma->vm_start);
		struct piece piece = { .address = start, .first = index % LATR_CHUNK_PAGES };
		unsigned long pages = PHYS_PFN(pmd_addr_end(start, end) - start);
		struct latr_claim claim;
		enum latr_stat fallback;
		bool done;

		pages = min_t(unsigned long, pages, LATR_CHUNK_PAGES - piece.first);
		piece.last = piece.first + pages - 1;
		fallback = latr_claim_begin(&claim, record, vma->anon_vma, index - piece.first,
					    GENMASK(piece.last, piece.first));
		if (fallback != LATR_GO_AHEAD)
			return fallback;
		done = zero_piece(&piece, record->mm);
		latr_claim_end(&claim, done ? piece.zeroed : 0);
		if (!done)
			return LATR_FALLBACK_PAGE;
		*found |= !!piece.zeroed;
		start += pages * PAGE_SIZE;
	}
	return LATR_GO_AHEAD;
}
