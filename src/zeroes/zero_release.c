// SPDX-License-Identifier: GPL-2.0
/*
 * The release: free the retained pages that still hold only zeroes, many to a flush.
 *
 * The program may store to such a page at any moment. So we take its PTE away, flush, and
 * only then look at the page: if it has changed, the PTE goes back. The PTE's lock is held
 * throughout, so nobody sees the gap, and a fault waits. No store is lost.
 *
 * We come through the reverse map, as reclaim does, and never need the mmap lock or a VMA's
 * lock, which a task that is short of memory may hold itself. A batch holds several locks of
 * each kind, and never sleeps: it only tries those of reverse maps. It waits for that of its first
 * page table, and if another is taken it settles what it has and starts again.
 */
#include "base/latr.h"

#include <linux/mmu_notifier.h>
#include <linux/userfaultfd_k.h>

#include "compat/anon.h"
#include "zeroes/table.h"

enum verdict { UNUSED, IN_USE, BUSY, MOVING };

/* Whether its pages began with clean PTEs. A zero page among them is then the kernel's answer to a read. */
static bool began_clean(const struct latr_chunk *chunk)
{
	return chunk->retention->stands_in == LATR_FOR_ZERO_PAGE || chunk->retention->stands_in == LATR_FOR_UNTOUCHED;
}

static enum verdict judge(const struct latr_chunk *chunk, pte_t pte)
{
	struct folio *folio;

	if (!pte_present(pte))
		return latr_pte_is_migrating(pte) ? MOVING : IN_USE;
	if (latr_pte_is_zero_page(pte))
		return UNUSED;
	if (pte_special(pte))
		return IN_USE;
	/* We retain no page of a large folio, so the kernel has put this one here. */
	folio = page_folio(pte_page(pte));
	if (!folio_test_anon(folio) || folio_test_large(folio))
		return IN_USE;
	/* The kernel would have replaced its zero page at any write, even one of zeroes. */
	if (began_clean(chunk) && (pte_dirty(pte) || folio_test_dirty(folio)) && latr_guard(WRITTEN))
		return IN_USE;
	/*
	 * A page that is still zero may be pinned for a device to write to. One that is
	 * shared, by KSM, cannot be: a write would copy it first.
	 */
	if (PageAnonExclusive(&folio->page) && !latr_folio_only_mapped(folio) &&
	    latr_guard(RELEASE_PINNED))
		return folio_maybe_dma_pinned(folio) || !latr_page_is_zero(&folio->page) ? IN_USE : BUSY;
	return latr_page_is_zero(&folio->page) ? UNUSED : IN_USE;
}

static void note(struct latr_chunk *chunk, unsigned long address, enum verdict verdict)
{
	chunk->outcome.used += verdict == IN_USE;
	chunk->outcome.unused += verdict == UNUSED;
	if (verdict == BUSY || verdict == MOVING)
		chunk->busy |= BIT(PHYS_PFN(address) % LATR_CHUNK_PAGES);
	chunk->moving |= verdict == MOVING;
}

static bool wants_zero_page(const struct latr_taken *taken)
{
	enum latr_stand_in stands_in = taken->chunk->retention->stands_in;

	return (stands_in == LATR_FOR_ZERO_PAGE || (stands_in == LATR_FOR_UNTOUCHED && pte_young(taken->value))) &&
	       latr_guard(BACK_TO_ZERO_PAGE);
}

/* No TLB has this PTE any more. Returns whether its page is ours to put. */
static bool conclude(struct latr_taken *taken)
{
	enum verdict verdict = latr_guard(RECHECK) ? judge(taken->chunk, taken->value) : UNUSED;
	struct mm_struct *mm = taken->vma->vm_mm;

	latr_assert(pte_none(ptep_get(taken->pte)));
	note(taken->chunk, taken->address, verdict);
	if (verdict != UNUSED) {
		set_pte_at(mm, taken->address, taken->pte, taken->value);
		return false;
	}
	if (wants_zero_page(taken))
		set_pte_at(mm, taken->address, taken->pte, latr_zero_page_pte(taken->vma));
	if (pte_special(taken->value)) {
		latr_zero_page_unmapped(mm, taken->value);
		return false;
	}
	latr_page_unmapped(pte_page(taken->value), taken->vma);
	latr_count(taken->chunk->retention->released);
	return true;
}

/* Flush, give each taken PTE its verdict, and unlock the tables. */
static void settle(struct latr_zero_batch *batch)
{
	struct latr_taken *taken = batch->taken;
	unsigned int i, freed = 0;

	if (batch->nr_taken) {
		if (latr_guard(RELEASE_FLUSH))
			latr_count_force(batch->mm, LATR_FORCED_RELEASE, latr_policy_timed_flush(batch->mm));
		update_hiwater_rss(batch->mm);
		for (i = 0; i < batch->nr_taken; i++)
			if (conclude(&taken[i]))
				taken[freed++].value = taken[i].value;
	}
	latr_leaves_unlock(&batch->leaves);
	for (i = 0; i < freed; i++)
		put_page(pte_page(taken[i].value));
	batch->nr_taken = 0;
}

/*
 * A missing page there would mean something: a fault for a handler, or a broken lock. While
 * mlock() walks a VMA it adds VM_IO, and has locked none of its pages yet.
 */
static bool must_stay(struct vm_area_struct *vma)
{
	return ((vma->vm_flags & (VM_LOCKED | VM_IO)) == VM_LOCKED && latr_guard(RELEASE_LOCKED)) ||
	       userfaultfd_armed(vma) || !vma_is_anonymous(vma) || mm_has_notifiers(vma->vm_mm);
}

/* The PTE of the chunk's first page, locked; or NULL if the block has no table. */
static pte_t *hold_ptes(struct latr_zero_batch *batch, unsigned long address)
{
	enum latr_leaf_hold hold;
	struct latr_leaf leaf;

	while ((hold = latr_leaf_hold(&batch->leaves, &leaf, batch->mm, address)) == LATR_LEAF_BUSY)
		settle(batch);
	return hold == LATR_LEAF_HELD && latr_leaf_is_table(&leaf) ? latr_leaf_pte(&leaf, address) : NULL;
}

static void take_pages(struct latr_zero_batch *batch, struct latr_chunk *chunk,
		       struct vm_area_struct *vma, unsigned long pages)
{
	unsigned long first = PFN_PHYS(chunk->index);
	pte_t *ptes = hold_ptes(batch, first);

	/* mlock() sets its flag before it takes this lock. */
	if (!ptes || must_stay(vma))
		return;
	for (; pages; pages &= pages - 1) {
		unsigned long address = first + __ffs(pages) * PAGE_SIZE;
		pte_t *pte = ptes + __ffs(pages), value = ptep_get(pte);
		enum verdict verdict;

		if (address < vma->vm_start || address >= vma->vm_end || pte_none(value) ||
		    (began_clean(chunk) && pte_special(value)))
			continue;
		/* This first look only spares a page in use the flush. */
		verdict = judge(chunk, value);
		if (verdict != UNUSED)
			note(chunk, address, verdict);
		else
			batch->taken[batch->nr_taken++] = (struct latr_taken){
				chunk, vma, address, pte, ptep_get_and_clear(batch->mm, address, pte)
			};
	}
}

static bool hold_rmap(struct latr_zero_batch *batch, struct rw_semaphore *lock)
{
	unsigned int i;

	for (i = 0; i < batch->nr_rmaps; i++)
		if (batch->rmaps[i] == lock)
			return true;
	if (lock == batch->lent)
		return true;
	if (!down_read_trylock(lock))
		return false;
	batch->rmaps[batch->nr_rmaps++] = lock;
	return true;
}

/* The caller has the lock of @locked, unless that is NULL. */
void latr_zero_batch_begin(struct latr_zero_batch *batch, struct anon_vma *locked)
{
	latr_assert(!batch->nr_taken && !batch->nr_rmaps && !batch->leaves.nr);
	batch->mm = NULL;
	batch->lent = locked ? &locked->root->rwsem : NULL;
}

/* An empty batch has room for any chunk. */
bool latr_zero_batch_has_room(const struct latr_zero_batch *batch, const struct latr_chunk *chunk,
			      unsigned long pages)
{
	return !batch->mm || (batch->mm == chunk->zeroes->share.mm && !need_resched() &&
			      batch->nr_rmaps < LATR_BATCH_RMAPS &&
			      batch->nr_taken + hweight_long(pages) <= LATR_BATCH_PAGES);
}

/*
 * Release those @pages of @chunk that are unused. Returns false, and does nothing, if their reverse
 * map is locked. @chunk->busy and @chunk->outcome are complete after latr_zero_batch_finish().
 */
bool latr_zero_batch_add(struct latr_zero_batch *batch, struct latr_chunk *chunk,
			 unsigned long pages)
{
	pgoff_t first = chunk->index + __ffs(pages), last = chunk->index + __fls(pages);
	struct mm_struct *mm = chunk->zeroes->share.mm;
	struct anon_vma_chain *link;

	if (!hold_rmap(batch, &chunk->anon_vma->root->rwsem))
		return false;
	batch->mm = mm;

	/* A VMA that mremap() has moved keeps its offsets, which others may have by now. */
	latr_for_each_mapping(link, chunk->anon_vma, first, last)
		if (link->vma->vm_mm == mm && link->vma->vm_pgoff == PHYS_PFN(link->vma->vm_start))
			take_pages(batch, chunk, link->vma, pages);
	return true;
}

void latr_zero_batch_finish(struct latr_zero_batch *batch)
{
	settle(batch);
	while (batch->nr_rmaps)
		up_read(batch->rmaps[--batch->nr_rmaps]);
}
