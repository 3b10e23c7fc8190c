/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_PAGE_TABLE_H
#define LATR_PAGE_TABLE_H

#include <linux/mm.h>
#include <linux/swap.h>

/**
 * struct latr_leaf - whatever maps one 2 MiB block
 * @pmd: the block's entry
 * @value: what that held when the leaf was found, or last locked
 * @lock: the lock of its PTE table if it has one, else that of @pmd
 */
struct latr_leaf {
	pmd_t *pmd;
	pmd_t value;
	spinlock_t *lock;
};

static inline bool latr_leaf_is_table(const struct latr_leaf *leaf)
{
	return pmd_present(leaf->value) && !pmd_leaf(leaf->value);
}

static inline pte_t *latr_leaf_pte(struct latr_leaf *leaf, unsigned long address)
{
	return pte_offset_kernel(&leaf->value, address);
}

/* The kernel's one shared page of zeroes, which a read of fresh memory maps. */
static inline bool latr_pte_is_zero_page(pte_t pte)
{
	return is_zero_pfn(pte_pfn(pte));
}

/* Whether the program has written to a page of its own through this PTE. */
static inline bool latr_pte_is_written(pte_t pte)
{
	return (native_pte_val(pte) & (_PAGE_PRESENT | _PAGE_DIRTY | _PAGE_SPECIAL)) == (_PAGE_PRESENT | _PAGE_DIRTY);
}

static inline pte_t latr_zero_page_pte(const struct vm_area_struct *vma)
{
	return pte_mkspecial(pfn_pte(page_to_pfn(ZERO_PAGE(0)), vma->vm_page_prot));
}

static inline bool latr_pte_is_migrating(pte_t pte)
{
#ifdef CONFIG_MIGRATION
	unsigned long type = __swp_type(__pte_to_swp_entry(pte));

	return type >= SWP_MIGRATION_READ && type <= SWP_MIGRATION_WRITE;
#else
	return false;
#endif
}

/* With the locks of the reverse map, these stay under the 48 that lockdep can follow. */
#define LATR_HELD_LEAVES 24

/* The locks of the leaves whose changes will share one flush. Zeroes make an empty set. */
struct latr_leaf_locks {
	unsigned int nr;
	spinlock_t *locks[LATR_HELD_LEAVES];
};

enum latr_leaf_hold { LATR_LEAF_HELD, LATR_LEAF_MISSING, LATR_LEAF_BUSY };

enum latr_leaf_hold latr_leaf_hold(struct latr_leaf_locks *held, struct latr_leaf *leaf,
				   struct mm_struct *mm, unsigned long address);
void latr_leaves_unlock(struct latr_leaf_locks *held);
bool latr_leaf_lock(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address);
pte_t *latr_empty_pte_lock(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address);
void latr_leaf_unlock(struct latr_leaf *leaf);

pmd_t *latr_find_pmd(struct mm_struct *mm, unsigned long address);
pte_t latr_peek_pte(struct mm_struct *mm, unsigned long address);
bool latr_entry_looks_empty(struct mm_struct *mm, unsigned long address);
bool latr_folio_only_mapped(struct folio *folio);

#endif /* LATR_PAGE_TABLE_H */
