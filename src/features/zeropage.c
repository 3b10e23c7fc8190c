// SPDX-License-Identifier: GPL-2.0
/*
 * The zeropage feature: no shootdown for a write that follows the first read of a page.
 *
 * The kernel answers a read of fresh memory with its shared zero page, mapped read-only. If
 * the program then writes there, it gets a page of its own, and every CPU must drop the old
 * translation. Go's heap does that for page after page.
 *
 * Where a process keeps doing so, we answer its reads with a writable page of its own at once.
 * That page is retained (see zeroes/retained.h). If it stays all zero, its release maps the
 * shared zero page in its place. So the address is always present and reads as zeroes, just
 * as it would be on the stock kernel, and memory that is only read stays within the budget.
 *
 * Some zero pages are mapped by no read that we could answer: the kernel splits its huge zero page
 * into 512 of them. So where writes go through such pages in a run, we also replace those that
 * come next, many to a flush.
 */
#include "base/latr.h"

#include "compat/anon.h"
#include "compat/page_table.h"
#include "compat/space.h"
#include "zeroes/retained.h"

LATR_FEATURE(zeropage);

static const struct latr_retention given = {
	&latr_zeropage_feature, LATR_FOR_ZERO_PAGE, LATR_ZEROPAGE_RETURNED
};

/*
 * A read fault is so short that even finding the process's record would show. So LATR_MM_HINT marks
 * a process whose reads get pages. Of the reads of any other, we look at one in this many.
 */
#define SAMPLE_BITS 5

static bool read_is_sampled(void)
{
	return !hash_32(current->min_flt, SAMPLE_BITS);
}

/* Ask the policy, and keep the mark in step with its answer. */
static enum latr_fallback decide(struct latr_zeroes *zeroes)
{
	struct mm_struct *mm = zeroes->share.mm;
	enum latr_fallback decision = latr_policy_decide(&latr_zeropage_feature, mm,
						     &zeroes->habits[LATR_FOR_ZERO_PAGE]);

	if (decision == LATR_GO_AHEAD && !latr_mm_has(mm, LATR_MM_HINT))
		latr_mm_set(mm, LATR_MM_HINT);
	else if (decision != LATR_GO_AHEAD && latr_mm_has(mm, LATR_MM_HINT))
		latr_mm_clear(mm, LATR_MM_HINT);
	return decision;
}

/*
 * The policy hears of each read that the kernel answers as an unused page. A write to the
 * zero page then counts twice, so the habit tips once every second read is followed by one.
 */
static void hear_of_reads(struct latr_zeroes *zeroes, unsigned int reads)
{
	if (!READ_ONCE(zeroes->has_read))
		WRITE_ONCE(zeroes->has_read, true);
	latr_policy_hear(&zeroes->habits[LATR_FOR_ZERO_PAGE], (struct latr_outcome){ .unused = reads });
}

/* KSM counts the zero pages that it has mapped, and marks them dirty. */
static bool is_plain_zero_page(pte_t pte)
{
	return (pte_flags(pte) & _PAGE_PRESENT) && latr_pte_is_zero_page(pte) && !pte_dirty(pte);
}

/* Whether a read near @address has left a zero page that no write has followed. */
static bool zero_page_is_near(struct mm_struct *mm, unsigned long address)
{
	struct latr_leaf leaf;
	bool found = true;
	unsigned int i;

	if (!latr_leaf_lock(&leaf, mm, address))
		return found;
	if (latr_leaf_is_table(&leaf)) {
		pte_t *ptes = latr_leaf_pte(&leaf, round_down(address, LATR_CHUNK_SIZE));

		for (i = 0, found = false; i < LATR_CHUNK_PAGES && !found; i++)
			found = is_plain_zero_page(ptep_get(ptes + i));
	}
	latr_leaf_unlock(&leaf);
	return found;
}

/* A short program, such as a linker, must not be over before it has a habit. So its first writes count for more. */
static void hear_of_write(struct latr_zeroes *zeroes, unsigned long address)
{
	struct mm_struct *mm = zeroes->share.mm;

	/* With the mark set, this is a page that we could not give, and there is nothing to learn. */
	if (!latr_mm_has(mm, LATR_MM_HINT))
		latr_policy_hear(&zeroes->habits[LATR_FOR_ZERO_PAGE], (struct latr_outcome){
			.used = READ_ONCE(zeroes->has_read) || zero_page_is_near(mm, address) ? 2 : BIT(SAMPLE_BITS)
		});
}

static noinline bool read_gets_page(struct vm_area_struct *vma)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(current->mm);
	enum latr_fallback decision;

	if (!zeroes || !(vma->vm_flags & VM_WRITE) || !vma->anon_vma || vma->vm_mm != current->mm)
		return false;
	decision = decide(zeroes);
	if (decision == LATR_FALLBACK_POLICY)
		hear_of_reads(zeroes, BIT(SAMPLE_BITS));
	return decision == LATR_GO_AHEAD;
}

static bool first_read_concerns_us(const struct latr_fault *fault)
{
	return (fault->flags & (FAULT_FLAG_WRITE | FAULT_FLAG_USER)) == FAULT_FLAG_USER &&
	       (latr_mm_has(fault->vma->vm_mm, LATR_MM_HINT) || read_is_sampled()) && read_gets_page(fault->vma);
}

static bool map_if_empty(struct folio *folio, struct vm_area_struct *vma, unsigned long address)
{
	struct latr_leaf leaf;
	pte_t *pte = latr_empty_pte_lock(&leaf, vma->vm_mm, address);

	if (pte) {
		latr_fresh_page_map(folio, vma, address, pte);
		latr_fresh_pages_settle();
		latr_leaf_unlock(&leaf);
	}
	return pte;
}

/*
 * A new page for @claim, or NULL. It is charged only under the claim, which a drain waits for. Otherwise
 * a task that is preempted here would hold memory that the OOM killer knows nothing of.
 */
static struct folio *page_for(struct latr_claim *claim, struct vm_area_struct *vma, unsigned long address)
{
	struct folio *folio = latr_fresh_page_get(vma, address);

	if (!folio || latr_claim_admits(claim, folio))
		return folio;
	folio_put(folio);
	return NULL;
}

static enum latr_fallback give_page(struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				unsigned long address)
{
	unsigned long page = BIT(PHYS_PFN(address) % LATR_CHUNK_PAGES);
	struct latr_claim claim;
	enum latr_fallback fallback = latr_claim_begin(&claim, &given, zeroes, vma, address, page);
	struct folio *folio;

	if (fallback != LATR_GO_AHEAD)
		return fallback;
	folio = page_for(&claim, vma, address);
	if (!folio) {
		fallback = LATR_FALLBACK_NO_MEMORY;
	} else if (!map_if_empty(folio, vma, address)) {
		folio_put(folio);
		fallback = LATR_NOT_OURS;
	}
	page = fallback == LATR_GO_AHEAD ? page : 0;
	latr_claim_end(&claim, page, page);
	return fallback;
}

static unsigned int before_first_read(struct latr_fault *fault)
{
	struct vm_area_struct *vma = fault->vma;
	struct latr_zeroes *zeroes = latr_zeroes_of(vma->vm_mm);
	enum latr_fallback fallback = latr_may_retain(zeroes, vma);

	/* A block with no page table yet may get a huge page, so that is the kernel's to fill. */
	if (fallback == LATR_GO_AHEAD)
		fallback = latr_entry_looks_empty(vma->vm_mm, fault->address) ?
			   give_page(zeroes, vma, fault->address) : LATR_NOT_OURS;
	if (fallback == LATR_GO_AHEAD) {
		fault->answered = true;
		latr_count(LATR_ZEROPAGE_GIVEN);
		latr_count_for(vma->vm_mm, IPIS_AVOIDED,
			       latr_policy_audience(vma->vm_mm, &zeroes->habits[LATR_FOR_ZERO_PAGE]).cpus);
	} else {
		latr_fall_back(fallback);
		hear_of_reads(zeroes, 1);
	}
	return latr_proceed(anonymous_fault, fault);
}

/* A run is at least two earlier writes at one stride, which is at most so many pages. */
#define LONGEST_STRIDE	8U
/* For each write of a run we expect so many more, up to a limit. */
#define GROWTH		4U
#define MOST_AHEAD	128U

/* Set the bit of each zero page of this block that a run through @address is likely to reach. */
static void foresee(unsigned long *ahead, struct vm_area_struct *vma, unsigned long address)
{
	const unsigned int here = pte_index(address), before = min_t(unsigned long, here,
								     PHYS_PFN(address - vma->vm_start));
	const unsigned int end = here + PHYS_PFN(pmd_addr_end(address, vma->vm_end) - address);
	unsigned int stride = 1, length = 0, next;
	struct latr_leaf leaf;
	pte_t *ptes;

	if (!latr_leaf_lock(&leaf, vma->vm_mm, address))
		return;
	if (latr_leaf_is_table(&leaf)) {
		ptes = latr_leaf_pte(&leaf, 0);
		while (stride < min(before, LONGEST_STRIDE) && !latr_pte_is_written(ptep_get(ptes + here - stride)))
			stride++;
		while ((length + 1) * stride <= before && length < MOST_AHEAD / GROWTH &&
		       latr_pte_is_written(ptep_get(ptes + here - (length + 1) * stride)))
			length++;
		for (next = here + stride, length *= length > 1 ? GROWTH : 0; length-- && next < end; next += stride)
			if (is_plain_zero_page(ptep_get(ptes + next)))
				__set_bit(next, ahead);
	}
	latr_leaf_unlock(&leaf);
}

/*
 * Map @folios in place of the zero pages among @pages, of the chunk at @base, and return those. As for the
 * kernel's own copy, no CPU may still have the old translation once another can write through the new.
 */
static unsigned long exchange(struct list_head *folios, struct vm_area_struct *vma, unsigned long base,
			      unsigned long pages)
{
	unsigned long taken = 0, page;
	struct latr_leaf leaf;

	if (!latr_leaf_lock(&leaf, vma->vm_mm, base))
		return 0;
	for_each_set_bit(page, &pages, latr_leaf_is_table(&leaf) ? LATR_CHUNK_PAGES : 0) {
		pte_t *pte = latr_leaf_pte(&leaf, base) + page;

		if (is_plain_zero_page(ptep_get(pte))) {
			pte_clear(vma->vm_mm, base + PFN_PHYS(page), pte);
			taken |= BIT(page);
		}
	}
	if (taken && latr_guard(AHEAD_FLUSH)) {
		unsigned int ipis = latr_tlb_flush_range(vma->vm_mm, base + PFN_PHYS(__ffs(taken)),
							 base + PFN_PHYS(__fls(taken) + 1));

		latr_count_for(vma->vm_mm, IPIS_AVOIDED, hweight_long(taken) * ipis);
		latr_count_force(vma->vm_mm, LATR_FORCED_BATCH, ipis);
	}
	for_each_set_bit(page, &taken, LATR_CHUNK_PAGES) {
		struct folio *folio = list_first_entry(folios, struct folio, lru);

		list_del(&folio->lru);
		latr_fresh_page_map(folio, vma, base + PFN_PHYS(page), latr_leaf_pte(&leaf, base) + page);
	}
	latr_fresh_pages_settle();
	latr_leaf_unlock(&leaf);
	return taken;
}

static enum latr_fallback replace_zero_pages(struct latr_zeroes *zeroes, struct vm_area_struct *vma,
					     unsigned long base, unsigned long pages)
{
	struct latr_claim claim;
	enum latr_fallback fallback = latr_claim_begin(&claim, &given, zeroes, vma, base, pages);
	struct folio *folio, *next;
	unsigned long page;
	LIST_HEAD(folios);

	if (fallback != LATR_GO_AHEAD)
		return fallback;
	for_each_set_bit(page, &pages, LATR_CHUNK_PAGES) {
		folio = page_for(&claim, vma, base + PFN_PHYS(page));
		if (!folio) {
			fallback = LATR_FALLBACK_NO_MEMORY;
			pages &= BIT(page) - 1;
			break;
		}
		list_add_tail(&folio->lru, &folios);
	}
	pages = exchange(&folios, vma, base, pages);
	list_for_each_entry_safe(folio, next, &folios, lru) {
		list_del(&folio->lru);
		folio_put(folio);
	}
	latr_claim_end(&claim, pages, pages);
	latr_count_many(LATR_ZEROPAGE_GIVEN, hweight_long(pages));
	return fallback;
}

static void get_ahead_of_run(struct latr_zeroes *zeroes, struct vm_area_struct *vma, unsigned long address)
{
	enum latr_fallback fallback = LATR_GO_AHEAD;
	DECLARE_BITMAP(ahead, PTRS_PER_PTE) = {};
	unsigned int chunk;

	foresee(ahead, vma, address);
	for (chunk = 0; chunk < ARRAY_SIZE(ahead) && fallback == LATR_GO_AHEAD; chunk++)
		if (ahead[chunk])
			fallback = latr_may_retain(zeroes, vma) ?:
				   replace_zero_pages(zeroes, vma, (address & PMD_MASK) + chunk * LATR_CHUNK_SIZE,
						      ahead[chunk]);
	if (fallback != LATR_GO_AHEAD) {
		latr_fall_back(fallback);
		hear_of_reads(zeroes, bitmap_weight(ahead, PTRS_PER_PTE));
	}
}

static bool write_concerns_us(const struct latr_fault *fault)
{
	return fault->vma->vm_mm == current->mm && latr_policy_admits(&latr_zeropage_feature, current->mm);
}

static unsigned int follow_write(struct latr_fault *fault)
{
	unsigned int result = latr_proceed(zero_page_write, fault);
	enum latr_fallback decision;
	struct latr_zeroes *zeroes;

	/* The VMA may be unlocked by now. */
	if (result & (__force unsigned int)(VM_FAULT_ERROR | VM_FAULT_RETRY | VM_FAULT_COMPLETED))
		return result;
	zeroes = latr_share_get(current->mm, &latr_zeroes_kind);
	if (!zeroes)
		return result;
	hear_of_write(zeroes, fault->address);
	decision = decide(zeroes);
	if (decision != LATR_GO_AHEAD)
		latr_fall_back(decision);
	else if ((fault->flags & FAULT_FLAG_USER) && fault->vma->anon_vma && latr_policy_expects_shootdown(current->mm))
		get_ahead_of_run(zeroes, fault->vma, fault->address);
	return result;
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(anonymous_fault, first_read_concerns_us, before_first_read),
	LATR_HANDLE(zero_page_write, write_concerns_us, follow_write),
	{}
};

struct latr_feature latr_zeropage_feature = {
	.name = "zeropage",
	.part = {
		.needs = LATR_NEEDS(&latr_zeroes_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(latr_fresh_page_symbols),
		.stop = latr_release_everything,
	},
};
