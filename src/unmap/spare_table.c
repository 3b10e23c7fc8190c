// SPDX-License-Identifier: GPL-2.0
/*
 * A spare table is an empty page table that a deferred munmap() has detached, and that
 * the next mapping in the same 2 MiB block gets back.
 *
 * Steering can lead a loop of mmap() and munmap() into a block with no other mapping. Each
 * round would then allocate, clear and free a page table, which costs about as much as the
 * shootdown that was saved.
 *
 * Putting the table back needs no flush: it is empty, and returns to the very place where
 * other CPUs may still have it cached. The invariant is that it goes nowhere else, and is
 * not freed, until every CPU has flushed since it was last detached.
 */
#include "base/latr.h"

#include "compat/compat.h"
#include "compat/page_table.h"
#include "unmap/unmaps.h"

LATR_IMPORT(pmd_install, void, struct mm_struct *, pmd_t *, struct page **);

struct latr_symbol *const latr_spare_symbols[] = { &latr_symbol(pmd_install), NULL };

/* Whether one PTE table covers the range. A huge page fills a block, so is ruled out. */
static bool inside_block(unsigned long start, unsigned long length)
{
	return length < PMD_SIZE && !((start ^ (start + length - 1)) & PMD_MASK);
}

static bool fits(const struct latr_spare *spare, unsigned long start, unsigned long length)
{
	return READ_ONCE(spare->table) && spare->block == (start & PMD_MASK) &&
	       inside_block(start, length);
}

static struct page *remove_spare(struct latr_spare *spare)
{
	return READ_ONCE(spare->table) ? xchg(&spare->table, NULL) : NULL;
}

/*
 * The kernel has just widened its flush to the start of the block, which as a rule costs each CPU its whole
 * TLB. But flushing any address of the block makes a CPU forget the table, so the unmap's own will do.
 */
static bool table_is_worth_keeping(const struct latr_on_gather *detached)
{
	struct latr_unmaps *unmaps = latr_unmaps_marked();

	if (!unmaps || unmaps->mark.gather != detached->gather ||
	    !inside_block(unmaps->mark.start, unmaps->mark.end - unmaps->mark.start))
		return false;
	if (latr_guard(NARROW))
		latr_gather_flush_from(detached->gather, unmaps->mark.start);
	return !unmaps->spare.taken && !latr_quarantine_empty(&unmaps->quarantine);
}

/* Take the new table. An older spare goes in its place, behind the same flush. */
static void take_table(struct latr_on_gather *detached)
{
	struct latr_spare *spare = &latr_unmaps_of(current->mm)->spare;

	spare->taken = detached->table;
	detached->table = remove_spare(spare);
	if (!detached->table)
		return;
	/*
	 * Its block is outside this flush's range. Normally its own generation
	 * makes each CPU flush that too, but a withheld flush has none, and a hypercall heeds none.
	 */
	if (spare->withheld || latr_flushes_by_hypercall)
		latr_gather_flush_all(detached->gather);
	latr_proceed(table_free, detached);
}

/* Keep @table while the state of @generation is pending. Generation 0 is a real flush. */
static void keep(struct latr_unmaps *unmaps, struct page *table, unsigned long address, u64 generation)
{
	struct latr_spare *spare = &unmaps->spare;

	raw_spin_lock(&spare->lock);
	latr_assert(!spare->table);
	if (generation > spare->proven) {
		spare->block = address & PMD_MASK;
		spare->generation = generation;
		WRITE_ONCE(spare->table, table);
		table = NULL;
	}
	raw_spin_unlock(&spare->lock);
	if (table)
		latr_free_table(unmaps->share.mm, table);
}

/* Call after the flush of a munmap() that took a table. */
void latr_spare_keep(struct latr_unmaps *unmaps)
{
	unmaps->spare.withheld = unmaps->mark.withheld;
	keep(unmaps, unmaps->spare.taken, unmaps->mark.start, unmaps->mark.generation);
	unmaps->spare.taken = NULL;
}

/* A new VMA lies in the spare's block. */
static void install(struct latr_unmaps *unmaps, unsigned long address)
{
	pmd_t *pmd = latr_find_pmd(unmaps->share.mm, address);
	struct latr_spare *spare = &unmaps->spare;
	struct page *table;

	mmap_assert_write_locked(unmaps->share.mm);
	if (!pmd || !pmd_none(READ_ONCE(*pmd)))
		return;
	table = remove_spare(spare);
	if (!table)
		return;

	latr_call(pmd_install)(unmaps->share.mm, pmd, &table);
	/* If a fault in a neighbouring VMA was quicker, the table is still ours. */
	if (table)
		keep(unmaps, table, address, spare->generation);
	else
		latr_count(LATR_TABLES_REUSED);
}

static bool mmap_can_use_spare(const struct latr_new_range *vma)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(vma->mm);

	return unmaps && fits(&unmaps->spare, vma->start, vma->end - vma->start);
}

/* The spare may be freed meanwhile. */
static unsigned long map_then_install(struct latr_new_range *vma)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(vma->mm);
	unsigned long result = latr_proceed(mmap, vma);

	if (result == vma->start && fits(&unmaps->spare, vma->start, vma->end - vma->start))
		install(unmaps, vma->start);
	return result;
}

struct latr_subscriber latr_spare_subscribers[] = {
	LATR_HANDLE(table_free, table_is_worth_keeping, take_table),
	LATR_HANDLE(mmap, mmap_can_use_spare, map_then_install),
	{}
};

/* Whether no CPU can reach a table that was detached up to @generation. */
bool latr_tables_proven(struct latr_unmaps *unmaps, u64 generation)
{
	/* Pairs with latr_spare_prove(): the flushes come before any reuse. */
	return smp_load_acquire(&unmaps->spare.proven) >= generation;
}

/* A state that freed tables has retired; its targets included idle CPUs. */
void latr_spare_prove(struct latr_unmaps *unmaps, u64 generation)
{
	struct latr_spare *spare = &unmaps->spare;
	struct page *table = NULL;

	raw_spin_lock(&spare->lock);
	/* Pairs with latr_tables_proven(). */
	smp_store_release(&spare->proven, max(spare->proven, generation));
	if (spare->generation <= spare->proven)
		table = remove_spare(spare);
	raw_spin_unlock(&spare->lock);
	if (table)
		latr_free_table(unmaps->share.mm, table);
}
