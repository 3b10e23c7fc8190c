/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks for those who meet a parked PTE: a NUMA hinting fault, and on 6.1
 * follow_page(). One file includes this, defines the two functions below, and lists
 * LATR_HINT_HOOKS among its symbols.
 */
#ifndef LATR_COMPAT_HINT_H
#define LATR_COMPAT_HINT_H

#include <linux/sched/numa_balancing.h>

#include "compat/hooks/hook.h"
#include "compat/mm/page_table.h"
#include "compat/mm/parking.h"

/* Under the lock of @pte: whether the fault is latr's doing, and so must not move the page. */
static bool rescue(struct folio *folio, pte_t pte);
/* The fault wants to move its page to @node. Returns that, or NUMA_NO_NODE. */
static int allow_move(struct mm_struct *mm, int node);

/* What the scheduler is told of a fault that no scan asked for. */
static int rescue_flags(struct folio *folio)
{
	return TNF_NO_GROUP | (folio_nid(folio) == numa_node_id() ? TNF_FAULT_LOCAL : 0);
}

#if LATR_SINCE(6, 12)

LATR_PROTOTYPE_AS(hint, "numa_migrate_check", int, struct folio *folio, struct vm_fault *fault,
		  unsigned long address, int *flags, bool writable, int *last_cpupid);
LATR_ORIGINAL(hint);

static int choose_node(struct folio *folio, struct vm_fault *fault, unsigned long address,
		       int *flags, bool writable, int *last_cpupid)
{
	int node = NUMA_NO_NODE;

	/* For a huge PMD this reads orig_pmd, whose bits mean the same. */
	if (rescue(folio, fault->orig_pte)) {
		*flags |= rescue_flags(folio);
		*last_cpupid = -1 & LAST_CPUPID_MASK;
	} else {
		node = latr_original(hint)(folio, fault, address, flags, writable,
							 last_cpupid);
	}
	node = allow_move(fault->vma->vm_mm, node);
	latr_wrapper_done();
	return node;
}

#else

#ifdef LATR_HAVE_MISPLACED_FOLIO
#define HINT_PAGE	folio
#define folio_of(page)	(page)
#else
#define HINT_PAGE	page
#define folio_of(page)	page_folio(page)
#endif

LATR_PROTOTYPE_AS(hint, "numa_migrate_prep", int, struct HINT_PAGE *page, struct vm_area_struct *vma,
		  unsigned long address, int page_node, int *flags);
LATR_ORIGINAL(hint);

static int choose_node(struct HINT_PAGE *page, struct vm_area_struct *vma, unsigned long address,
		       int page_node, int *flags)
{
	int node = NUMA_NO_NODE;

	if (rescue(folio_of(page), latr_peek_pte(vma->vm_mm, address))) {
		*flags |= rescue_flags(folio_of(page));
		/* The caller drops a reference that this function takes. */
		folio_get(folio_of(page));
	} else {
		node = latr_original(hint)(page, vma, address, page_node, flags);
	}
	node = allow_move(vma->vm_mm, node);
	latr_wrapper_done();
	return node;
}

#endif

LATR_WRAPPER(hint, latr_always, choose_node);

#ifdef LATR_HAVE_HONOR_NUMA_FAULT

#define LATR_HINT_HOOKS	&latr_hook(hint)

#else

LATR_PROTOTYPE(follow_page, struct page *, struct vm_area_struct *vma, unsigned long address,
	       unsigned int flags);
LATR_ORIGINAL(follow_page);

/* Without FOLL_FORCE, move_pages() and KSM would take a parked page for a missing one. */
static struct page *follow_parked(struct vm_area_struct *vma, unsigned long address,
				  unsigned int flags)
{
	struct page *page = latr_original(follow_page)(vma, address, flags | FOLL_FORCE);

	latr_wrapper_done();
	return page;
}

static bool leads_to_parked(struct ftrace_regs *regs)
{
	const struct vm_area_struct *vma = latr_arg(regs, follow_page, vma);

	return !(latr_arg(regs, follow_page, flags) & FOLL_WRITE) &&
	       latr_pte_is_parked(latr_peek_pte(vma->vm_mm, latr_arg(regs, follow_page, address)));
}

LATR_WRAPPER(follow_page, leads_to_parked, follow_parked);

#define LATR_HINT_HOOKS	&latr_hook(hint), &latr_hook(follow_page)

#endif

#endif /* LATR_COMPAT_HINT_H */
