/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The step of MADV_DONTNEED that empties part of one VMA, in its two forms. One
 * file includes this, defines the two functions below, and lists LATR_ZAP_SYMBOLS.
 */
#ifndef LATR_COMPAT_ZAP_H
#define LATR_COMPAT_ZAP_H

#include "compat/hooks/hook.h"
#include "compat/tlb/gather.h"

/* The filter. It must pick only anonymous memory, of a process with no MMU notifier. */
static bool zap_concerns_us(struct vm_area_struct *vma);
/* @tlb has collected this one step and nothing else, and has not flushed for it yet. */
static void before_zap_flush(struct mmu_gather *tlb, struct mm_struct *mm);

struct zap_details;

#ifdef LATR_HAVE_MADVISE_GATHER

#ifdef LATR_HAVE_ZAP_VMA_RANGE
#define ZAP_FUNCTION "zap_vma_range_batched"
#else
#define ZAP_FUNCTION "zap_page_range_single_batched"
#endif

LATR_PROTOTYPE_AS(zap, ZAP_FUNCTION, void, struct mmu_gather *tlb,
		  struct vm_area_struct *vma, unsigned long start, unsigned long length,
		  struct zap_details *details);
LATR_ORIGINAL(zap);

static void zap(struct mmu_gather *tlb, struct vm_area_struct *vma, unsigned long start,
		unsigned long length, struct zap_details *details)
{
	bool alone = latr_gather_is_clean(tlb);

	latr_original(zap)(tlb, vma, start, length, details);
	if (alone)
		before_zap_flush(tlb, vma->vm_mm);
	latr_wrapper_done();
}

#define zap_is_of_one_vma(regs)	true
#define LATR_ZAP_SYMBOLS	&latr_hook(zap)

#else

/* Here the function keeps its gather to itself, so the wrapper takes its few steps instead. */
LATR_PROTOTYPE_AS(zap, "zap_page_range_single", void, struct vm_area_struct *vma,
		  unsigned long start, unsigned long length, struct zap_details *details);
LATR_ORIGINAL(zap);
LATR_IMPORT(lru_add_drain, void, void);
LATR_IMPORT(tlb_gather_mmu, void, struct mmu_gather *, struct mm_struct *);
LATR_IMPORT(unmap_page_range, void, struct mmu_gather *, struct vm_area_struct *, unsigned long,
	    unsigned long, struct zap_details *);
LATR_IMPORT_AS(finish_gather, "tlb_finish_mmu", void, struct mmu_gather *);

static void zap(struct vm_area_struct *vma, unsigned long start, unsigned long length,
		struct zap_details *details)
{
	struct latr_gather_room room;
	struct mmu_gather *tlb = (void *)&room;

	latr_call(lru_add_drain)();
	latr_call(tlb_gather_mmu)(tlb, vma->vm_mm);
	update_hiwater_rss(vma->vm_mm);
	latr_call(unmap_page_range)(tlb, vma, start, start + length, details);
	before_zap_flush(tlb, vma->vm_mm);
	latr_call(finish_gather)(tlb);
	latr_wrapper_done();
}

static bool zap_is_of_one_vma(struct ftrace_regs *regs)
{
	const struct vm_area_struct *vma = latr_arg(regs, zap, vma);
	unsigned long start = latr_arg(regs, zap, start), length = latr_arg(regs, zap, length);

	return length && start >= vma->vm_start && start + length <= vma->vm_end;
}

#define LATR_ZAP_SYMBOLS \
	&latr_hook(zap), &latr_symbol(lru_add_drain), &latr_symbol(tlb_gather_mmu), \
	&latr_symbol(unmap_page_range), &latr_symbol(finish_gather)

#endif

static bool zap_is_picked(struct ftrace_regs *regs)
{
	return zap_concerns_us(latr_arg(regs, zap, vma)) && zap_is_of_one_vma(regs);
}

LATR_WRAPPER(zap, zap_is_picked, zap);

#endif /* LATR_COMPAT_ZAP_H */
