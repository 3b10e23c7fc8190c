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
	latr_policy_hear(&zeroes->habits[LATR_FOR_ZERO_PAGE], (struct latr_outcome){ .unused = reads });
}

static void hear_of_write(struct latr_zeroes *zeroes)
{
	/* With the mark set, this is a page that we could not give, and there is nothing to learn. */
	if (latr_mm_has(zeroes->share.mm, LATR_MM_HINT))
		return;
	latr_policy_hear(&zeroes->habits[LATR_FOR_ZERO_PAGE], (struct latr_outcome){ .used = 2 });
	decide(zeroes);
}

static void begin_to_follow(const struct latr_fault *fault)
{
	struct latr_zeroes *zeroes = latr_share_get(current->mm, &latr_zeroes_kind);

	if (zeroes)
		decide(zeroes);
}

/* Hears of the write by itself, and asks for the handler only if a share is needed. */
static bool write_is_first(const struct latr_fault *fault)
{
	struct latr_zeroes *zeroes;

	if (fault->vma->vm_mm != current->mm || !latr_policy_admits(&latr_zeropage_feature, current->mm))
		return false;
	zeroes = latr_zeroes_of(current->mm);
	if (zeroes)
		hear_of_write(zeroes);
	return !zeroes;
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
	pte_t *pte = latr_empty_pte_lock(&leaf, vma->vm_mm, address, NULL);

	if (pte) {
		latr_fresh_page_map(folio, vma, address, pte);
		latr_leaf_unlock(&leaf);
	}
	return pte;
}

static enum latr_fallback give_page(struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				unsigned long address)
{
	unsigned long page = BIT(PHYS_PFN(address) % LATR_CHUNK_PAGES);
	struct folio *folio = latr_fresh_page_get(vma, address);
	struct latr_claim claim;
	enum latr_fallback fallback;

	if (!folio)
		return LATR_FALLBACK_NO_MEMORY;
	fallback = latr_claim_begin(&claim, &given, zeroes, vma, address, page);
	if (fallback == LATR_GO_AHEAD) {
		if (!latr_claim_admits(&claim, folio))
			fallback = LATR_FALLBACK_NO_MEMORY;
		else if (!map_if_empty(folio, vma, address))
			fallback = LATR_NOT_OURS;
		page = fallback == LATR_GO_AHEAD ? page : 0;
		latr_claim_end(&claim, page, page);
	}
	if (fallback != LATR_GO_AHEAD)
		folio_put(folio);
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
		latr_count(LATR_ZEROPAGE_GIVEN);
		latr_count_many(LATR_IPIS_AVOIDED,
				latr_policy_audience(vma->vm_mm, &zeroes->habits[LATR_FOR_ZERO_PAGE]).cpus);
	} else {
		latr_fall_back(fallback);
		hear_of_reads(zeroes, 1);
	}
	return latr_proceed(anonymous_fault, fault);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(anonymous_fault, first_read_concerns_us, before_first_read),
	LATR_HANDLE(zero_page_write, write_is_first, begin_to_follow),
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
