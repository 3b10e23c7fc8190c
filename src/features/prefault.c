// SPDX-License-Identifier: GPL-2.0
/*
 * The prefault feature: a write fault also maps kept frames (see kept/kept.h) at the addresses that follow.
 *
 * Those pages take no fault of their own. They are retained (see zeroes/retained.h), and their PTEs begin
 * old and clean. So the release can do what the kernel would have done: it leaves a page that was written,
 * maps the zero page for one that was only read, and makes the others missing again.
 *
 * The feature is opt-in, because the accessed bit is no exact witness. A CPU may set it for a prefetch,
 * and reclaim clears it.
 */
#include "base/latr.h"

#include <linux/hash.h>

#include "compat/anon.h"
#include "compat/page_table.h"
#include "hooks/syscall.h"
#include "kept/kept.h"
#include "zeroes/retained.h"

#define MOST_AHEAD	(LATR_CHUNK_PAGES - 1U)
/* A window that ends with its VMA tells us nothing, so one such in this many leaves out its last page. */
#define PROBE		8
#define WINDOW_BITS	3

LATR_FEATURE(prefault);

static const struct latr_retention ahead = {
	&latr_prefault_feature, LATR_FOR_UNTOUCHED, LATR_PREFAULT_RELEASED
};

/**
 * struct window - what a thread's last faults have mapped
 * @first: the first of the last pages that were mapped ahead, or 0 once those are forgotten
 * @last: the last of them
 * @end: where the next fault comes if the thread goes through every page
 * @reach: how many to map ahead. It doubles after such a fault, and halves after any other
 * @closed: whether @end is also that of the VMA, so that no fault can come there
 * @followed: whether the present fault came at the last @end
 * @probes: counts the windows that could have been closed
 *
 * All of this is only a guess, so threads may share an entry, and there is no lock.
 */
struct window {
	unsigned long first, last, end;
	unsigned int reach;
	bool closed, followed;
	u8 probes;
};

static DEFINE_PER_CPU(struct window [1 << WINDOW_BITS], windows);

static struct window *own_window(void)
{
	return raw_cpu_ptr(&windows[hash_ptr(current, WINDOW_BITS)]);
}

static void end_window(struct window *window, const struct vm_area_struct *vma, unsigned long end)
{
	window->end = end;
	window->closed = end == vma->vm_end;
}

static bool fault_can_map_ahead(const struct latr_fault *fault)
{
	struct latr_pocket *pocket = latr_pocket_in_use();
	struct window *window = own_window();

	/* The kernel's own accesses, as for a pin, go by ranges that it knows. */
	if (!pocket || !(fault->flags & FAULT_FLAG_USER) || !latr_kept_frames_suit(fault) ||
	    !latr_policy_allows(&latr_prefault_feature, current->mm))
		return false;
	window->followed = fault->address == window->end;
	if (window->followed)
		window->reach = min_t(unsigned int, 2 * window->reach + 1, MOST_AHEAD);
	else if (!window->closed && latr_guard(REACH))
		window->reach /= 2;
	end_window(window, fault->vma, fault->address + PAGE_SIZE);
	/* Without refill, nobody else asks for a frame on behalf of this fault. */
	if (window->followed && !READ_ONCE(pocket->nr))
		latr_pocket_want(pocket, 1);
	return window->reach && !window->closed && READ_ONCE(pocket->nr) > 1;
}

static bool window_is_in(const struct window *window, const struct vm_area_struct *vma)
{
	return READ_ONCE(window->first) >= vma->vm_start && READ_ONCE(window->last) < vma->vm_end;
}

/* Once they are written or unmapped, its pages would only take up the budget until their release. */
static void forget_window(struct latr_zeroes *zeroes, struct vm_area_struct *vma)
{
	struct window window = *own_window();
	struct latr_claim claim;

	if (!window.first || !window_is_in(&window, vma))
		return;
	own_window()->first = 0;
	for (; window.first <= window.last; window.first = round_up(window.first + 1, LATR_CHUNK_SIZE)) {
		if (latr_claim_begin(&claim, &ahead, zeroes, vma, window.first, 0) != LATR_GO_AHEAD)
			return;
		latr_claim_forget_settled(&claim);
		latr_claim_end(&claim, 0, 0);
	}
}

static bool unmap_ends_window(const struct latr_on_vma *call)
{
	return window_is_in(own_window(), call->vma) && call->vma->vm_mm == current->mm && latr_in_syscall(munmap);
}

static void forget_with_vma(struct latr_on_vma *call)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(current->mm);

	if (zeroes)
		forget_window(zeroes, call->vma);
	latr_proceed(vma_end, call);
}

static unsigned long bits_of(unsigned long address, unsigned int pages)
{
	return (BIT(pages) - 1) << (PHYS_PFN(address) % LATR_CHUNK_PAGES);
}

/* Map up to @wanted pages from @address on, which lie in one chunk. Returns how many. */
static noinline unsigned int map_pages(struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				       unsigned long address, unsigned int wanted)
{
	struct folio *frames[MOST_AHEAD] LATR_UNINITIALIZED;
	struct latr_claim claim;
	enum latr_fallback fallback = latr_claim_begin(&claim, &ahead, zeroes, vma, address, bits_of(address, wanted));
	unsigned int nr, mapped = 0;
	struct latr_leaf leaf;
	pte_t *pte = NULL;

	if (unlikely(fallback != LATR_GO_AHEAD)) {
		latr_fall_back(fallback);
		return 0;
	}
	/* Only now, as a drain waits for the claim, and so misses none of the frames. */
	nr = latr_kept_take_many(frames, wanted);
	if (nr && latr_claim_admits(&claim, frames[0]))
		pte = latr_empty_pte_lock(&leaf, vma->vm_mm, address);
	if (pte) {
		mapped = latr_frames_map_ahead(frames, nr, vma, address, pte);
		latr_leaf_unlock(&leaf);
	}
	if (unlikely(mapped < nr))
		latr_frames_free(frames + mapped, nr - mapped);
	latr_claim_end(&claim, bits_of(address, mapped), bits_of(address, mapped));
	return mapped;
}

static void map_window(struct latr_zeroes *zeroes, const struct latr_fault *fault, struct latr_pocket *pocket)
{
	struct vm_area_struct *vma = fault->vma;
	struct window *window = own_window();
	/* The last frame is for the fault itself. */
	unsigned long pages = min3(READ_ONCE(window->reach), READ_ONCE(pocket->nr) - 1, (unsigned int)MOST_AHEAD);
	unsigned long start = fault->address + PAGE_SIZE, next = start;
	unsigned long end = pmd_addr_end(fault->address, min(start + PFN_PHYS(pages), vma->vm_end));

	if (end == vma->vm_end && !(++window->probes % PROBE))
		end -= PAGE_SIZE;
	/* A long run settles into one claim for each fault. */
	if (window->followed && pages == MOST_AHEAD && end != vma->vm_end)
		end = max(round_down(end, LATR_CHUNK_SIZE), min(end, round_up(start, LATR_CHUNK_SIZE)));
	while (next < end) {
		unsigned int wanted = PHYS_PFN(min(end, round_up(next + 1, LATR_CHUNK_SIZE)) - next);
		unsigned int mapped = map_pages(zeroes, vma, next, wanted);

		next += PFN_PHYS(mapped);
		if (mapped < wanted)
			break;
	}
	end_window(window, vma, next);
	if (next > start) {
		window->first = start;
		window->last = next - PAGE_SIZE;
	}
	latr_count_many(LATR_PREFAULT_MAPPED, PHYS_PFN(next - start));
}

static enum latr_fallback map_ahead(const struct latr_fault *fault)
{
	struct latr_zeroes *zeroes = latr_share_get(current->mm, &latr_zeroes_kind);
	struct latr_pocket *pocket = latr_pocket_in_use();
	unsigned long next = fault->address + PAGE_SIZE;
	struct vm_area_struct *vma = fault->vma;
	enum latr_fallback fallback;

	if (!zeroes)
		return LATR_FALLBACK_NO_MEMORY;
	fallback = latr_may_retain(zeroes, vma);
	if (fallback != LATR_GO_AHEAD)
		return fallback;
	/* A block with no page table yet is the kernel's to fill. */
	if (!pocket || next == vma->vm_end || !latr_entry_looks_empty(vma->vm_mm, next) ||
	    (!vma->anon_vma && !latr_vma_prepare(vma, fault->flags)))
		return LATR_NOT_OURS;
	if (own_window()->followed)
		forget_window(zeroes, vma);
	map_window(zeroes, fault, pocket);
	return LATR_GO_AHEAD;
}

static unsigned int prefault(struct latr_fault *fault)
{
	enum latr_fallback fallback = map_ahead(fault);

	if (fallback != LATR_GO_AHEAD)
		latr_fall_back(fallback);
	return latr_proceed(anonymous_fault, fault);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(anonymous_fault, fault_can_map_ahead, prefault),
	LATR_HANDLE(vma_end, unmap_ends_window, forget_with_vma),
	{}
};

struct latr_feature latr_prefault_feature = {
	.name = "prefault",
	.opt_in = true,
	.part = {
		.needs = LATR_NEEDS(&latr_kept_part, &latr_zeroes_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.stop = latr_release_everything,
	},
};
