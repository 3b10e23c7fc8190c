// SPDX-License-Identifier: GPL-2.0
/*
 * Take anonymous folios out of a list that the kernel is about to free, and map them again.
 *
 * Such a folio is still on its LRU list, where reclaim and others that go by frame number can find it
 * and take a reference. So we judge it twice: when we take it, and when we map it.
 */
#include "base/latr.h"

#include <linux/ksm.h>
#include <linux/swap.h>

#include "base/trace.h"
#include "compat/anon.h"
#include "compat/cgroup.h"
#include "compat/symbols.h"

/* The functions for a new folio change its flags without an atomic operation, which MGLRU could undo. */
#ifdef LATR_HAVE_FOLIO_RMAP
LATR_IMPORT_AS(add_rmap_again, "folio_add_anon_rmap_ptes", void, struct folio *, struct page *, int,
	       struct vm_area_struct *, unsigned long, latr_word);
#else
LATR_IMPORT_AS(add_rmap_again, "page_add_anon_rmap", void, struct page *, struct vm_area_struct *,
	       unsigned long, latr_word);
#endif
LATR_IMPORT(__anon_vma_prepare, int, struct vm_area_struct *);
#ifdef CONFIG_SWAP
LATR_IMPORT(free_swap_cache, void, void *);
#endif
/* The sizes of folio that faults may get, where the kernel has more than two. */
LATR_OPTIONAL(huge_anon_orders_always);
LATR_OPTIONAL(huge_anon_orders_madvise);
LATR_OPTIONAL(huge_anon_orders_inherit);

struct latr_symbol *const latr_frame_symbols[] = {
	&latr_symbol(add_rmap_again),
	&latr_symbol(__anon_vma_prepare),
#ifdef CONFIG_SWAP
	&latr_symbol(free_swap_cache),
#endif
	&latr_symbol(huge_anon_orders_always),
	&latr_symbol(huge_anon_orders_madvise),
	&latr_symbol(huge_anon_orders_inherit),
	NULL
};

/* The lab defines this for its debug kernel, whose other checks would else never meet a kept frame. */
#ifdef LATR_DESPITE_KASAN
#define KASAN_SEES_FREES false
#else
#define KASAN_SEES_FREES IS_ENABLED(CONFIG_KASAN)
#endif

/* Why no frame may skip the allocator on this machine, or NULL. */
const char *latr_frames_bypass(void)
{
	if (want_init_on_free())
		return "init_on_free=1 asks for each page to be wiped as it is freed; boot without it to use this feature";
	if (KASAN_SEES_FREES || IS_ENABLED(CONFIG_KMSAN) || page_poisoning_enabled() || debug_pagealloc_enabled())
		return "this kernel checks each page as it is freed; use one without KASAN, page_poison and debug_pagealloc";
	return NULL;
}

#define orders(id)	READ_ONCE(*(unsigned long *)latr_symbol(huge_anon_orders_##id).address)

/* Whether a fault in @vma might get a folio that is larger than a page and smaller than a huge one. */
bool latr_may_get_middle_sizes(const struct vm_area_struct *vma)
{
	return latr_symbol(huge_anon_orders_inherit).usable &&
	       ((orders(always) | orders(madvise) | orders(inherit)) & (PTRS_PER_PTE - 1)) &&
	       !(vma->vm_flags & VM_NOHUGEPAGE);
}

/* Whether it is as a new page would be: small, on an ordinary LRU list, and not lazy-free. */
static __always_inline bool is_like_new(struct folio *folio)
{
	return !folio_test_large(folio) && folio_test_lru(folio) && folio_test_swapbacked(folio) &&
	       !folio_test_unevictable(folio) && !folio_test_mlocked(folio) && !folio_test_hwpoison(folio);
}

/* CMA and memory hot-remove wait for the frames of a range to be freed, and then to stay free. */
static __always_inline bool may_be_isolated(struct folio *folio)
{
#ifdef CONFIG_MEMORY_ISOLATION
	return READ_ONCE(folio_zone(folio)->nr_isolate_pageblock) && latr_guard(KEPT_ISOLATED);
#else
	return false;
#endif
}

/* A pipe, a pin, another process and the swap cache each have a reference of their own. */
static __always_inline bool is_reusable(struct folio *folio)
{
	return (folio_ref_count(folio) == 1 || !latr_guard(KEPT_ALONE)) && is_like_new(folio) &&
	       folio_test_anon(folio) && !folio_test_ksm(folio);
}

/*
 * Move reusable folios from @freeing onto a @stack of @nr, until that has @most. All of a stack
 * are on one node and charged to one cgroup. Returns how many were moved.
 */
unsigned int latr_frames_pick(struct latr_freeing *freeing, struct folio **stack, unsigned int nr,
			      unsigned int most)
{
	void **from = freeing->entries, **end = from + freeing->nr, **left = from;
	struct folio **top = stack + nr;

	while (from < end) {
		void *entry = *from++;
		struct folio *folio = page_folio(latr_entry_page(entry));

		if (latr_entry_has_count(entry)) {
			*left++ = entry;
			*left++ = *from++;
		} else if (top < stack + most && is_reusable(folio) &&
			   (top == stack || (latr_same_cgroup(folio, *stack) && folio_nid(folio) == folio_nid(*stack)))) {
			trace_latr_keep(&folio->page, 0);
			*top++ = folio;
		} else {
			*left++ = entry;
		}
	}
	freeing->nr = left - freeing->entries;
	return top - stack - nr;
}

/* As the kernel would have. Reclaim may have put some into the swap cache meanwhile. */
void latr_frames_free(struct folio **folios, unsigned int nr)
{
#ifdef CONFIG_SWAP
	unsigned int i;

	for (i = 0; i < nr; i++)
		if (unlikely(folio_test_swapcache(folios[i])))
			latr_call(free_swap_cache)(folios[i]);
#endif
	release_pages((struct page **)folios, nr);
}

/*
 * Give @vma its reverse map, as the kernel does at the first write fault, which has these @flags. That
 * looks at the neighbours, so it needs the mmap lock. May sleep.
 */
bool latr_vma_prepare(struct vm_area_struct *vma, unsigned int flags)
{
	bool needs_lock = false, prepared;

#ifdef CONFIG_PER_VMA_LOCK
	needs_lock = flags & FAULT_FLAG_VMA_LOCK;
#endif
	if (needs_lock && !mmap_read_trylock(vma->vm_mm))
		return false;
	prepared = !latr_call(__anon_vma_prepare)(vma);
	if (needs_lock)
		mmap_read_unlock(vma->vm_mm);
	return prepared;
}

static __always_inline void add_rmap(struct folio *folio, struct vm_area_struct *vma, unsigned long address)
{
	latr_folio_set_owner(folio, vma->anon_vma);
	folio->index = linear_page_index(vma, address);
#ifdef LATR_HAVE_FOLIO_RMAP
	latr_call(add_rmap_again)(folio, &folio->page, 1, vma, address, (__force int)RMAP_EXCLUSIVE);
#else
	/* This one wants the folio's lock, which nobody else can have. */
	WARN_ON_ONCE(!folio_trylock(folio));
	latr_call(add_rmap_again)(&folio->page, vma, address, (__force int)RMAP_EXCLUSIVE);
	folio_unlock(folio);
#endif
}

/*
 * Clear @folio and give it its place in the reverse map, under the lock of its PTE. If somebody else
 * has a reference to it by now, return false.
 *
 * While its count is frozen, nobody can take a reference. So nobody reads its old anon_vma, which may
 * be long gone, and then finds it mapped.
 */
static __always_inline bool revive(struct folio *folio, struct vm_area_struct *vma, unsigned long address)
{
	const int references = latr_guard(KEPT_ALONE) ? 1 : folio_ref_count(folio);

	if (unlikely(!folio_ref_freeze(folio, references)))
		return false;
	if (unlikely(!is_like_new(folio) || may_be_isolated(folio))) {
		folio_ref_unfreeze(folio, references);
		return false;
	}
	if (latr_guard(KEPT_CLEAR))
		clear_page(folio_address(folio));
	add_rmap(folio, vma, address);
	/* The atomic operations in there have put the zeroes before the PTE. */
	folio_ref_unfreeze(folio, references);
	return true;
}

/* Map @folio for a write, under the lock of @pte, which is empty. If it does not suit, free it and return false. */
bool latr_frame_reuse(struct folio *folio, struct vm_area_struct *vma, unsigned long address, pte_t *pte)
{
	if (unlikely(!revive(folio, vma, address))) {
		latr_frames_free(&folio, 1);
		return false;
	}
	latr_count_anon_pages(vma->vm_mm, 1);
	set_pte_at(vma->vm_mm, address, pte, pte_mkdirty(latr_writable_pte(folio, vma)));
	return true;
}

/*
 * The same for @nr folios and the PTEs from @pte on, as far as those are empty. They are left old and clean,
 * to show what the program does with them. Returns how many were mapped, and frees none.
 */
unsigned int latr_frames_map_ahead(struct folio **folios, unsigned int nr, struct vm_area_struct *vma,
				   unsigned long address, pte_t *pte)
{
	unsigned int i;

	for (i = 0; i < nr && pte_none(ptep_get(pte + i)) && revive(folios[i], vma, address); i++) {
		if (unlikely(folio_test_dirty(folios[i])))
			folio_clear_dirty(folios[i]);
		set_pte_at(vma->vm_mm, address, pte + i, pte_mkold(latr_writable_pte(folios[i], vma)));
		address += PAGE_SIZE;
	}
	latr_count_anon_pages(vma->vm_mm, i);
	return i;
}
