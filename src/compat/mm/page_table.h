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

static inline struct page *latr_leaf_huge_page(const struct latr_leaf *leaf, unsigned long address)
{
	return pmd_page(leaf->value) + pte_index(address);
}

/* The kernel's page of zeroes, from a read fault. KSM marks its own uses dirty, and counts them. */
static inline bool latr_pte_is_zero_page(pte_t pte)
{
	return is_zero_pfn(pte_pfn(pte)) && !pte_dirty(pte);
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

pmd_t *latr_find_pmd(struct mm_struct *mm, unsigned long address);
bool latr_leaf_find(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address);
bool latr_leaf_confirm(struct latr_leaf *leaf);
pte_t latr_peek_pte(struct mm_struct *mm, unsigned long address);
bool latr_folio_only_mapped(struct folio *folio);

#endif /* LATR_PAGE_TABLE_H */
