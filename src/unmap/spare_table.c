// SPDX-License-Identifier: GPL-2.0
/*
 * Reuse the page table of a steered mapping.
 *
 * Steering can lead a loop of mmap() and munmap() into a 2 MiB block with no
 * other mapping. Each round would then allocate, clear and free a page table,
 * which costs about as much as the shootdown. So munmap() detaches the table
 * as usual, but we keep it, and the next mapping in that block gets it back.
 *
 * That needs no flush: the table is empty, and returns to the very place where
 * other CPUs may still have it cached. Unused, it is freed with its state.
 */
#include "base/latr.h"

#include "compat/tlb/gather.h"
#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "compat/mm/page_table.h"

LATR_IMPORT(pmd_install, void, struct mm_struct *, pmd_t *, pgtable_t *);
LATR_ORIGINAL(___pte_free_tlb, void, struct mmu_gather *, struct page *);

static struct page *remove_spare(struct latr_spare *spare)
{
	return READ_ONCE(spare->table) ? xchg(&spare->table, NULL) : NULL;
}

/* Take the new table. An older spare goes in its place, behind the same flush. */
static void take_table(struct mmu_gather *tlb, struct page *table)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	struct latr_spare *spare = &record->spare;

	spare->taken = table;
	table = remove_spare(spare);
	if (table) {
		/*
		 * Its block is outside this flush's range. Only an unmap that was not
		 * recycled has a generation of its own, which makes each CPU flush it.
		 */
		if (spare->generation <= record->withheld.generation)
			latr_gather_flush_all(tlb);
		latr_original(___pte_free_tlb)(tlb, table);
	}
	latr_wrapper_done();
}

static bool table_is_worth_keeping(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_marked();

	return record && record->mark.gather == (void *)latr_arg(regs, 0) &&
	       record->mark.fallback == LATR_GO_AHEAD && !record->spare.taken &&
	       latr_inside_block(record->mark.start, record->mark.end - record->mark.start) &&
	       !latr_quarantine_empty(&record->quarantine);
}

LATR_WRAPPER(___pte_free_tlb, table_is_worth_keeping, take_table, .hot = true);

struct latr_symbol *const latr_spare_symbols[] = {
	&latr_hook(___pte_free_tlb),
	&latr_symbol(pmd_install),
	NULL
};

/* Keep @table while the state of @generation is pending. Generation 0 is a real flush. */
static void keep(struct latr_mm *record, struct page *table, unsigned long address, u64 generation)
{
	struct latr_spare *spare = &record->spare;

	raw_spin_lock(&spare->lock);
	if (generation > spare->proven) {
		spare->block = address & PMD_MASK;
		spare->generation = generation;
		WRITE_ONCE(spare->table, table);
		table = NULL;
	}
	raw_spin_unlock(&spare->lock);
	if (table)
		latr_free_table(record->mm, table);
}

/* Call after the flush of a munmap() that took a table. */
void latr_spare_keep(struct latr_mm *record)
{
	keep(record, record->spare.taken, record->mark.start, record->mark.generation);
	record->spare.taken = NULL;
}

/* A new VMA lies in the spare's block, and the mmap write lock is held. */
void latr_spare_install(struct latr_mm *record, unsigned long address)
{
	pmd_t *pmd = latr_find_pmd(record->mm, address);
	struct latr_spare *spare = &record->spare;
	struct page *table;

	if (!pmd || !pmd_none(READ_ONCE(*pmd)))
		return;
	table = remove_spare(spare);
	if (!table)
		return;

	latr_call(pmd_install)(record->mm, pmd, &table);
	/* If a fault in a neighbouring VMA was quicker, the table is still ours. */
	if (table)
		keep(record, table, address, spare->generation);
	else
		latr_count(LATR_TABLES_REUSED);
}

/* Whether no CPU can reach a table that was detached up to @generation. */
bool latr_tables_proven(struct latr_mm *record, u64 generation)
{
	/* Pairs with latr_spare_prove(): the flushes come before any reuse. */
	return smp_load_acquire(&record->spare.proven) >= generation;
}

/* A state that freed tables has retired; its targets included idle CPUs. */
void latr_spare_prove(struct latr_mm *record, u64 generation)
{
	struct latr_spare *spare = &record->spare;
	struct page *table = NULL;

	raw_spin_lock(&spare->lock);
	/* Pairs with latr_tables_proven(). */
	smp_store_release(&spare->proven, max(spare->proven, generation));
	if (spare->generation <= spare->proven)
		table = remove_spare(spare);
	raw_spin_unlock(&spare->lock);
	if (table)
		latr_free_table(record->mm, table);
}
