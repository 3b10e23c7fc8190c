// SPDX-License-Identifier: GPL-2.0
/*
 * The refill feature: the frames that a process frees go to its next faults.
 *
 * A program that gives memory back and takes it again pays less for the shootdown than for the
 * pages: each is uncharged, taken off the LRU and freed, and then another is allocated, charged and
 * put on the LRU. We keep the frame instead (see kept/kept.h). At the next write fault we clear it
 * and map it, just as the kernel would have mapped a new one.
 *
 * So the page tables are at all times what they would be on the stock kernel, and nothing that looks
 * at them needs a hook.
 */
#include "base/latr.h"

#include "compat/anon.h"
#include "compat/page_table.h"
#include "core/policy.h"
#include "kept/kept.h"

LATR_FEATURE(refill);

/* A block with no page table yet is the kernel's to fill, so a fault there has no use for a frame. */
static noinline bool write_can_be_refilled(const struct latr_fault *fault)
{
	struct latr_pocket *pocket = latr_pocket_in_use();

	if (!pocket || !latr_kept_frames_suit(fault) || !latr_policy_allows(&latr_refill_feature, current->mm))
		return false;
	if (READ_ONCE(pocket->nr))
		return true;
	if (latr_entry_looks_empty(current->mm, fault->address))
		latr_pocket_want(pocket, 1);
	return false;
}

static bool fault_can_be_refilled(const struct latr_fault *fault)
{
	return (fault->flags & FAULT_FLAG_WRITE) && write_can_be_refilled(fault);
}

static unsigned int refill(struct latr_fault *fault)
{
	struct vm_area_struct *vma = fault->vma;
	struct latr_leaf leaf;
	struct folio *folio;
	pte_t *pte = NULL;

	if (likely(vma->anon_vma) || latr_vma_prepare(vma, fault->flags))
		pte = latr_empty_pte_lock(&leaf, vma->vm_mm, fault->address);
	if (pte) {
		folio = latr_kept_take();
		fault->answered = folio && latr_frame_reuse(folio, vma, fault->address, pte);
		latr_leaf_unlock(&leaf);
		latr_count_for(vma->vm_mm, REFILLED, fault->answered);
	}
	return latr_proceed(anonymous_fault, fault);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(anonymous_fault, fault_can_be_refilled, refill, .last = true),
	{}
};

struct latr_feature latr_refill_feature = {
	.name = "refill",
	.part = {
		.needs = LATR_NEEDS(&latr_kept_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
	},
};
