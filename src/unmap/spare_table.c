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

#include "compat/mm/page_table.h"
#include "unmap/pieces.h"
#include "unmap/spare_table.h"

LATR_SHARED_COUNTER(tables_reused);
LATR_IMPORT(pmd_install, void, struct mm_struct *, pmd_t *, struct page **);
LATR_ORIGINAL(___pte_free_tlb);

static struct page *remove_spare(struct latr_spare *spare)
{
	return READ_ONCE(spare->table) ? xchg(&spare->table, NULL) : NULL;
}

/* Take the new table. An older spare goes in its place, behind the same flush. */
static void take_table(struct mmu_gather *tlb, struct page *table)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	struct latr_spare *spare = &unmaps->spare;

	spare->taken = table;
	table = remove_spare(spare);
	if (table) {
		/*
		 * Its block is outside this flush's range. Normally its own generation
		 * makes each CPU flush that too, but a withheld flush has none.
		 */
		if (spare->generation <= unmaps->withheld)
			latr_gather_flush_all(tlb);
		latr_original(___pte_free_tlb)(tlb, table);
	}
	latr_wrapper_done();
}

static bool table_is_worth_keeping(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_marked();

	return unmaps && unmaps->mark.gather == latr_arg(regs, ___pte_free_tlb, tlb) &&
	       !unmaps->spare.taken &&
	       latr_inside_block(unmaps->mark.start, unmaps->mark.end - unmaps->mark.start) &&
	       !latr_quarantine_empty(&unmaps->quarantine);
}

LATR_WRAPPER(___pte_free_tlb, table_is_worth_keeping, take_table, .hot = true);

struct latr_symbol *const latr_spare_symbols[] = {
	&latr_hook(___pte_free_tlb),
	&latr_symbol(pmd_install),
	NULL
};

/* Keep @table while the state of @generation is pending. Generation 0 is a real flush. */
static void keep(struct latr_unmaps *unmaps, struct page *table, unsigned long address, u64 generation)
{
	struct latr_spare *spare = &unmaps->spare;

	raw_spin_lock(&spare->lock);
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
	keep(unmaps, unmaps->spare.taken, unmaps->mark.start, unmaps->mark.generation);
	unmaps->spare.taken = NULL;
}

/* A new VMA lies in the spare's block. */
void latr_spare_install(struct latr_unmaps *unmaps, unsigned long address)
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
		latr_counter_add(&latr_tables_reused, 1);
}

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
