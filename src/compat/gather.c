// SPDX-License-Identifier: GPL-2.0
/*
 * Take pages out of the kernel's mmu_gather, and free them later.
 *
 * An unmap collects the pages and page tables that it detaches in a gather, and
 * frees them right after its flush. To defer that flush, latr moves the contents
 * to a struct latr_held. It frees those under a spinlock, so nothing here sleeps.
 */
#include "compat/built_in.h"

#include "base/latr.h"

#include <asm/tlb.h>

#include "compat/cgroup.h"
#include "compat/gather.h"
#include "compat/symbols.h"

LATR_IMPORT(free_pages_and_swap_cache, void, void **, int);
LATR_IMPORT(tlb_flush_mmu, void, struct mmu_gather *);
LATR_IMPORT(___pte_free_tlb, void, struct mmu_gather *, struct page *);

struct latr_symbol *const latr_gather_symbols[] = {
	&latr_symbol(free_pages_and_swap_cache),
	&latr_symbol(tlb_flush_mmu),
	&latr_symbol(___pte_free_tlb),
	NULL
};

static_assert(sizeof(struct latr_gather_room) >= sizeof(struct mmu_gather));
static_assert(LATR_INLINE_PAGES == MMU_GATHER_BUNDLE);

static void **entries(struct mmu_gather_batch *batch)
{
#ifdef LATR_HAVE_ENCODED_PAGES
	return (void **)batch->encoded_pages;
#else
	return (void **)batch->pages;
#endif
}

/* The folio at @*index, which moves past it and past a page count, if any. */
static __always_inline struct folio *next_folio(void *const *pages, unsigned int *index)
{
	void *entry = pages[(*index)++];

	*index += latr_entry_has_count(entry);
	return page_folio(latr_entry_page(entry));
}

static struct mmu_table_batch **table_batch(struct mmu_gather *tlb)
{
#ifdef CONFIG_MMU_GATHER_TABLE_FREE
	return &tlb->batch;
#else
	return NULL;
#endif
}

/* Returns false if @walk has been through all of its batches. */
static __always_inline bool next_batch(struct latr_held_walk *walk)
{
	struct mmu_gather_batch *batch = walk->next;

	if (batch) {
		*walk = (struct latr_held_walk){ entries(batch), batch->next, walk->tables, batch->nr };
		return true;
	}
#ifdef CONFIG_MMU_GATHER_TABLE_FREE
	/* On x86 each of these points to a page, or to the ptdesc that overlays it. */
	if (walk->tables) {
		*walk = (struct latr_held_walk){ walk->tables->tables, .nr = walk->tables->nr };
		return true;
	}
#endif
	return false;
}

static __always_inline struct folio *next_held(struct latr_held_walk *walk)
{
	while (walk->index == walk->nr)
		if (!next_batch(walk))
			return NULL;
	return next_folio(walk->pages, &walk->index);
}

/* The folio of the next entry, or NULL at the end. Some kernels list page tables among the pages. */
struct folio *latr_held_next(struct latr_held_walk *walk)
{
	return next_held(walk);
}

/*
 * What holding @length bytes of a folio costs the budget. One reference keeps a
 * whole large folio in memory, so it counts in full. The exception is a file on
 * disk: the page cache keeps the rest of that folio anyway, and latr drops its
 * reference before the page cache does.
 */
unsigned long latr_folio_cost(struct folio *folio, unsigned long length)
{
	if (latr_on_disk(folio) || !latr_guard(WHOLE_FOLIO))
		return min(folio_size(folio), length);
	return folio_size(folio);
}

/* A batch of page tables, and the page that lists them. */
unsigned long latr_tables_cost(const struct mmu_table_batch *tables)
{
#ifdef CONFIG_MMU_GATHER_TABLE_FREE
	if (tables)
		return (tables->nr + 1) * PAGE_SIZE;
#endif
	return 0;
}

/*
 * The rest of a large folio may stay mapped, and a small one may be shared since a fork. Swap and
 * KSM can map one again, and one that is locked may be unmapped only for a split or a migration.
 * tmpfs splits its large folios whenever it wants their room, so those count too.
 */
static __always_inline bool lives_on(struct folio *folio)
{
	if (!folio_test_anon(folio))
		return folio_test_large(folio) && !latr_on_disk(folio);
	return (folio_test_large(folio) ? folio_mapped(folio) : atomic_read(&folio->_mapcount) >= 0) ||
	       folio_test_swapcache(folio) || folio_test_ksm(folio) || folio_test_locked(folio);
}

/* What holding the contents of @tlb would mean, after an unmap of @length bytes. */
void latr_gather_cost(struct latr_cost *cost, struct mmu_gather *tlb, unsigned long length)
{
	struct mmu_table_batch *tables = table_batch(tlb) ? *table_batch(tlb) : NULL;
	struct latr_held_walk walk = { entries(&tlb->local), tlb->local.next, tables, tlb->local.nr };
	struct latr_cost sum = { .one_payer = true };
	struct folio *first = next_held(&walk), *large = NULL, *folio;
	struct mmu_gather_batch *batch;

	for (folio = first; folio; folio = next_held(&walk)) {
		if (unlikely(folio_test_large(folio))) {
			if (folio == large)
				continue;
			sum.bytes += latr_folio_cost(folio, length);
			large = folio;
		} else {
			sum.bytes += PAGE_SIZE;
		}
		if (unlikely(lives_on(folio)))
			sum.lives_on = true;
		if (unlikely(!latr_same_cgroup(folio, first) || folio_nid(folio) != folio_nid(first)))
			sum.one_payer = false;
	}
	/* Each batch is a page itself. */
	for (batch = tlb->local.next; batch; batch = batch->next)
		sum.bytes += PAGE_SIZE;
	sum.bytes += tables ? PAGE_SIZE : 0;
	*cost = sum;
}

/* Widen the next flush of @tlb to every address. */
void latr_gather_flush_all(struct mmu_gather *tlb)
{
	tlb->need_flush_all = 1;
}

/* Have the next flush of @tlb begin at the page at @start, and cover at least that. */
void latr_gather_flush_from(struct mmu_gather *tlb, unsigned long start)
{
	tlb->start = start;
	tlb->end = max(tlb->end, start + PAGE_SIZE);
}

/* Whether @tlb has nothing to flush so far. */
bool latr_gather_is_clean(const struct mmu_gather *tlb)
{
	return !tlb->end && !tlb->fullmm && !tlb->need_flush_all && !tlb->freed_tables;
}

/*
 * No TLB can hold the PTEs that @tlb has cleared, so drop their flush. Returns
 * false if it has detached a table or a huge page too, whose flush must stay.
 */
bool latr_gather_spare_flush(struct mmu_gather *tlb)
{
	if (!tlb->cleared_ptes || tlb->freed_tables || tlb->cleared_pmds || tlb->cleared_puds ||
	    tlb->cleared_p4ds)
		return false;
	__tlb_reset_range(tlb);
	return true;
}

/* List the contents of @tlb in @held. They become the caller's with latr_gather_empty(). */
void latr_gather_copy(struct latr_held *held, struct mmu_gather *tlb)
{
	memcpy(held->pages, tlb->__pages, sizeof(held->pages));
	held->nr = tlb->local.nr;
	held->batches = tlb->local.next;
	held->tables = table_batch(tlb) ? *table_batch(tlb) : NULL;
}

/* Leave @tlb with nothing to free. Called from inside its last flush. */
void latr_gather_empty(struct mmu_gather *tlb)
{
	tlb->local.nr = 0;
	tlb->local.next = NULL;
	tlb->active = &tlb->local;
	if (table_batch(tlb))
		*table_batch(tlb) = NULL;
}

/* A gather that has cleared nothing: the kernel frees its contents without a flush. */
static void init_flushed_gather(struct mmu_gather *tlb, struct mm_struct *mm)
{
	memset(tlb, 0, sizeof(*tlb));
	tlb->mm = mm;
	tlb->active = &tlb->local;
	tlb->local.max = ARRAY_SIZE(tlb->__pages);
}

/* The kernel's own loop over the batches would reschedule, so only the tables go through it. */
static noinline void free_batches(struct latr_held *held)
{
	struct mmu_gather_batch *batch, *next;
	struct mmu_gather tlb;

	if (held->tables) {
		init_flushed_gather(&tlb, NULL);
		*table_batch(&tlb) = held->tables;
		latr_call(tlb_flush_mmu)(&tlb);
	}
	latr_call(free_pages_and_swap_cache)(held->pages, held->nr);
	for (batch = held->batches; batch; batch = next) {
		next = batch->next;
		latr_call(free_pages_and_swap_cache)(entries(batch), batch->nr);
		free_page((unsigned long)batch);
	}
}

void latr_release_finish(struct latr_release *release)
{
	if (release->nr)
		latr_call(free_pages_and_swap_cache)(release->pages, release->nr);
	release->nr = 0;
}

/* Free @held, at the latest in latr_release_finish(). */
void latr_release_add(struct latr_release *release, struct latr_held *held)
{
	void **to = release->pages + release->nr, **from, **end;

	if (unlikely(held->batches || held->tables)) {
		free_batches(held);
		return;
	}
	release->nr += held->nr;
	for (from = held->pages, end = from + held->nr; from < end;)
		*to++ = *from++;
	if (release->nr > LATR_RELEASE_PAGES - LATR_INLINE_PAGES)
		latr_release_finish(release);
}

/* Free a detached PTE table that no CPU can reach any more. */
void latr_free_table(struct mm_struct *mm, struct page *table)
{
	struct latr_held held;
	struct mmu_gather tlb;

	init_flushed_gather(&tlb, mm);
	/* CONFIG_DEBUG_VM insists on a range. Only the cleared_* bits would cause a flush. */
	tlb.end = PAGE_SIZE;
	latr_call(___pte_free_tlb)(&tlb, table);
	latr_gather_copy(&held, &tlb);
	free_batches(&held);
}
