/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_COMPAT_GATHER_H
#define LATR_COMPAT_GATHER_H

#include <linux/mm.h>

#define LATR_INLINE_PAGES	8
#define LATR_RELEASE_PAGES	64

/*
 * All that an mmu_gather was about to free. Entries keep the kernel's encoding. With @one_payer,
 * all of it is on one node and charged to one cgroup.
 */
struct latr_held {
	struct mmu_gather_batch *batches;
	struct mmu_table_batch *tables;
	unsigned int nr;
	bool one_payer;
	void *pages[LATR_INLINE_PAGES];
};

/* Room for a struct mmu_gather, whose layout the kernel hides from modules. */
struct latr_gather_room {
	unsigned long words[24];
};

/**
 * struct latr_cost - what it would mean to hold the contents of a gather
 * @bytes: their memory
 * @one_payer: as in &struct latr_held
 * @lives_on: whether one of them stays in use, in a way that our reference would disturb
 */
struct latr_cost {
	unsigned long bytes;
	bool one_payer, lives_on;
};

/* A place among the pages and then the page tables of a struct latr_held. */
struct latr_held_walk {
	void *const *pages;
	struct mmu_gather_batch *next;
	struct mmu_table_batch *tables;
	unsigned int nr, index;
};

#define LATR_HELD_WALK(held)	{ (held)->pages, (held)->batches, (held)->tables, (held)->nr }

/* Collects the pages of several states, which are cheaper to free together. */
struct latr_release {
	unsigned int nr;
	void *pages[LATR_RELEASE_PAGES];
};

/* Pages that are about to be freed, in the kernel's encoding. */
struct latr_freeing {
	void **entries;
	unsigned int nr;
};

static __always_inline struct page *latr_entry_page(void *entry)
{
#ifdef LATR_HAVE_ENCODED_PAGES
	return encoded_page_ptr(entry);
#else
	return entry;
#endif
}

/* Whether the next entry is no page, but the number of pages that this one stands for. */
static __always_inline bool latr_entry_has_count(void *entry)
{
#ifdef ENCODED_PAGE_BIT_NR_PAGES_NEXT
	return encoded_page_flags(entry) & ENCODED_PAGE_BIT_NR_PAGES_NEXT;
#else
	return false;
#endif
}

static inline bool latr_on_disk(struct folio *folio)
{
	return !folio_test_anon(folio) && !folio_test_swapbacked(folio);
}

unsigned long latr_folio_cost(struct folio *folio, unsigned long length);
unsigned long latr_tables_cost(const struct mmu_table_batch *tables);
void latr_gather_cost(struct latr_cost *cost, struct mmu_gather *tlb, unsigned long length);
void latr_gather_flush_all(struct mmu_gather *tlb);
void latr_gather_flush_from(struct mmu_gather *tlb, unsigned long start);
bool latr_gather_is_clean(const struct mmu_gather *tlb);
bool latr_gather_spare_flush(struct mmu_gather *tlb);
void latr_gather_copy(struct latr_held *held, struct mmu_gather *tlb);
void latr_gather_empty(struct mmu_gather *tlb);
struct folio *latr_held_next(struct latr_held_walk *walk);
void latr_release_add(struct latr_release *release, struct latr_held *held);
void latr_release_finish(struct latr_release *release);
void latr_free_table(struct mm_struct *mm, struct page *table);

extern struct latr_symbol *const latr_gather_symbols[];

#endif /* LATR_COMPAT_GATHER_H */
