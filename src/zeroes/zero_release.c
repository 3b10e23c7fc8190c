// SPDX-License-Identifier: GPL-2.0
/*
 * Free retained pages that still hold only zeroes, many to a flush.
 *
 * The program may store to such a page at any moment. So we take its PTE away,
 * flush, and only then look at it: if it has changed, the PTE goes back. The
 * PTE's lock is held throughout, so nobody sees the gap, and a fault waits.
 *
 * We come through the reverse map, as reclaim does, and never need the mmap
 * lock or a VMA's lock, which a task that is short of memory may hold itself.
 * A batch holds several locks of each kind. It waits only for the first, and
 * if another is taken it settles what it has and starts again.
 */
#include "base/latr.h"

#include <linux/mmu_notifier.h>
#include <linux/userfaultfd_k.h>

#include "compat/mm/anon.h"
#include "compat/tlb/tlb.h"
#include "core/mm_record.h"
#include "compat/mm/page_table.h"
#include "zeroes/zero_release.h"

enum verdict { UNUSED, IN_USE, BUSY, MOVING };

/* This is most of a release's work. memchr_inv() would branch on every word. */
static enum verdict judge_contents(struct page *page)
{
	const unsigned long *word = page_address(page), *end = word + PAGE_SIZE / sizeof(*word);

	if (PageHWPoison(page))
		return IN_USE;
	for (; word < end; word += 8)
		if (word[0] | word[1] | word[2] | word[3] | word[4] | word[5] | word[6] | word[7])
			return IN_USE;
	return UNUSED;
}

/*
 * A page that is still zero may be pinned for a device to write to. One that
 * is shared, by fork() or KSM, cannot be: a write would copy it first.
 */
static enum verdict judge(pte_t pte)
{
	struct page *page;

	if (!pte_present(pte))
		return latr_pte_is_migrating(pte) ? MOVING : IN_USE;
	if (latr_pte_is_zero_page(pte))
		return UNUSED;
	if (pte_special(pte))
		return IN_USE;
	page = pte_page(pte);
	if (!PageAnon(page))
		return IN_USE;
	if (PageAnonExclusive(page) && !latr_folio_only_mapped(page_folio(page)) &&
	    latr_guard(RELEASE_PINNED))
		return BUSY;
	return judge_contents(page);
}

/* Note a page that is worth another try. */
static void put_off(struct latr_chunk *chunk, const struct vm_area_struct *vma,
		    unsigned long address, enum verdict verdict)
{
	if (verdict != BUSY && verdict != MOVING)
		return;
	chunk->busy |= BIT((vma->vm_pgoff + PHYS_PFN(address - vma->vm_start)) % LATR_CHUNK_PAGES);
	chunk->moving |= verdict == MOVING;
}

/* No TLB has this PTE any more. Returns whether its page is ours to put. */
static bool conclude(struct latr_taken *taken)
{
	enum verdict verdict = latr_guard(RECHECK) ? judge(taken->value) : UNUSED;

	put_off(taken->chunk, taken->vma, taken->address, verdict);
	if (verdict != UNUSED) {
		set_pte_at(taken->vma->vm_mm, taken->address, taken->pte, taken->value);
		return false;
	}
	return !pte_special(taken->value);
}

static void count_release(struct mm_struct *mm, unsigned int ipis, unsigned int pages)
{
	struct latr_mm *record = latr_mm_search(mm);

	if (record && record->selftest)
		return;
	latr_count_many(LATR_DONTNEED_RELEASED, pages);
	latr_count_force(LATR_FORCED_RELEASE, ipis);
}

/* Flush, give each taken PTE its verdict, and unlock the tables. */
static void settle(struct latr_zero_batch *batch)
{
	struct latr_taken *taken = batch->taken;
	unsigned int i, freed = 0;

	if (batch->nr_taken) {
		unsigned int ipis = latr_guard(RELEASE_FLUSH) ? latr_tlb_flush_mm(batch->mm) : 0;

		update_hiwater_rss(batch->mm);
		for (i = 0; i < batch->nr_taken; i++)
			if (conclude(&taken[i]))
				taken[freed++] = taken[i];
		/* Only now, so that the pages of a large folio were judged by the same counts. */
		for (i = 0; i < freed; i++)
			latr_page_unmapped(pte_page(taken[i].value), taken[i].vma);
		count_release(batch->mm, ipis, freed);
	}
	for (; batch->nr_tables; batch->nr_tables--) {
		__acquire(table);
		spin_unlock(batch->tables[batch->nr_tables - 1]);
		if (batch->nr_tables == 1) {
			__acquire(RCU);
			rcu_read_unlock();
		}
	}
	for (i = 0; i < freed; i++)
		put_page(pte_page(taken[i].value));
	batch->nr_taken = 0;
}

/* Add @lock to those that settle() unlocks, unless that would mean waiting while we hold one. */
static bool hold_table(struct latr_zero_batch *batch, spinlock_t *lock)
{
	unsigned int i;

	for (i = 0; i < batch->nr_tables; i++)
		if (batch->tables[i] == lock)
			return true;
	if (!batch->nr_tables) {
		rcu_read_lock();
		__release(RCU);
		spin_lock(lock);
	} else if (batch->nr_tables == LATR_BATCH_TABLES || !spin_trylock(lock)) {
		return false;
	}
	__release(table);
	batch->tables[batch->nr_tables++] = lock;
	return true;
}

static bool hold_leaf(struct latr_zero_batch *batch, struct latr_leaf *leaf, unsigned long address)
{
	for (;;) {
		bool found, held;

		rcu_read_lock();
		found = latr_leaf_find(leaf, batch->mm, address);
		held = found && hold_table(batch, leaf->lock);
		rcu_read_unlock();
		if (!found || (held && latr_leaf_confirm(leaf)))
			return found;
		settle(batch);
	}
}

/* A missing page there would mean something: a fault for a handler, or a broken lock. */
static bool must_stay(struct vm_area_struct *vma)
{
	return ((vma->vm_flags & VM_LOCKED) && latr_guard(RELEASE_LOCKED)) ||
	       userfaultfd_armed(vma) || !vma_is_anonymous(vma) || mm_has_notifiers(vma->vm_mm);
}

static void take_page(struct latr_zero_batch *batch, struct latr_chunk *chunk,
		      struct vm_area_struct *vma, unsigned long address)
{
	struct latr_leaf leaf;
	enum verdict verdict;
	pte_t *pte, value;

	if (batch->nr_taken == LATR_BATCH_PAGES)
		settle(batch);
	/* mlock() sets its flag before it takes this lock to fault the pages in. */
	if (!hold_leaf(batch, &leaf, address) || pmd_none(leaf.value) || must_stay(vma))
		return;

	if (!latr_leaf_is_table(&leaf) && pmd_present(leaf.value)) {
		if (judge_contents(latr_leaf_huge_page(&leaf, address)) == IN_USE)
			return;
		settle(batch);
		latr_split_huge_pmd(vma, address);
		if (!hold_leaf(batch, &leaf, address) || pmd_none(leaf.value) || must_stay(vma))
			return;
	}
	if (!latr_leaf_is_table(&leaf)) {
		put_off(chunk, vma, address, MOVING);
		return;
	}

	pte = latr_leaf_pte(&leaf, address);
	value = ptep_get(pte);
	/* This first look only spares a page in use the flush. */
	verdict = pte_none(value) ? IN_USE : judge(value);
	put_off(chunk, vma, address, verdict);
	if (verdict == UNUSED)
		batch->taken[batch->nr_taken++] = (struct latr_taken){
			chunk, vma, address, pte, ptep_get_and_clear(batch->mm, address, pte)
		};
}

static void hold_rmap(struct latr_zero_batch *batch, struct rw_semaphore *lock)
{
	unsigned int i;

	for (i = 0; i < batch->nr_rmaps; i++)
		if (batch->rmaps[i] == lock)
			return;
	if (!batch->nr_rmaps || batch->nr_rmaps == LATR_BATCH_RMAPS || !down_read_trylock(lock)) {
		latr_zero_batch_finish(batch);
		down_read(lock);
	}
	batch->rmaps[batch->nr_rmaps++] = lock;
}

/*
 * Release those @pages of @chunk that are unused. This may return with locks
 * held, so the caller must not sleep until latr_zero_batch_finish(). Only then
 * is @chunk->busy complete.
 */
void latr_zero_batch_add(struct latr_zero_batch *batch, struct latr_chunk *chunk,
			 unsigned long pages)
{
	pgoff_t first = chunk->index + __ffs(pages), last = chunk->index + __fls(pages);
	struct anon_vma_chain *link;
	unsigned int bit;

	if (batch->mm != chunk->mm || batch->nr_taken + hweight_long(pages) > LATR_BATCH_PAGES ||
	    need_resched())
		latr_zero_batch_finish(batch);
	hold_rmap(batch, &chunk->anon_vma->root->rwsem);

	latr_for_each_mapping(link, chunk->anon_vma, first, last) {
		struct vm_area_struct *vma = link->vma;

		if (vma->vm_mm != chunk->mm)
			continue;
		batch->mm = vma->vm_mm;
		for_each_set_bit(bit, &pages, LATR_CHUNK_PAGES) {
			pgoff_t offset = chunk->index + bit - vma->vm_pgoff;

			if (offset < vma_pages(vma))
				take_page(batch, chunk, vma, vma->vm_start + offset * PAGE_SIZE);
		}
	}
}

void latr_zero_batch_finish(struct latr_zero_batch *batch)
{
	settle(batch);
	while (batch->nr_rmaps)
		up_read(batch->rmaps[--batch->nr_rmaps]);
	batch->mm = NULL;
	cond_resched();
}
