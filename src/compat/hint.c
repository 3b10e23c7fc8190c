// SPDX-License-Identifier: GPL-2.0
/* The hooks for those who meet a parked PTE: a hinting fault, and on 6.1 follow_page(). */
#include "base/latr.h"

#include <linux/sched/numa_balancing.h>

#include "compat/mm/parking.h"
#include "compat/hooks/hook.h"
#include "compat/mm/page_table.h"
#include "park/park.h"

static bool always(struct ftrace_regs *regs)
{
	return true;
}

/* What the scheduler is told of a fault that no scan asked for. */
static int rescue_flags(struct folio *folio)
{
	return TNF_NO_GROUP | (folio_nid(folio) == numa_node_id() ? TNF_FAULT_LOCAL : 0);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)

LATR_ORIGINAL(numa_migrate_check, int, struct folio *, struct vm_fault *, unsigned long, int *,
	      bool, int *);

static int choose_node(struct folio *folio, struct vm_fault *fault, unsigned long address,
		       int *flags, bool writable, int *last_cpupid)
{
	int node = NUMA_NO_NODE;

	/* For a huge PMD this reads orig_pmd, whose bits mean the same. */
	if (latr_park_rescue(folio, fault->orig_pte)) {
		*flags |= rescue_flags(folio);
		*last_cpupid = -1 & LAST_CPUPID_MASK;
	} else {
		node = latr_original(numa_migrate_check)(folio, fault, address, flags, writable,
							 last_cpupid);
	}
	node = latr_park_allow_move(fault->vma->vm_mm, node);
	latr_wrapper_done();
	return node;
}

LATR_WRAPPER(numa_migrate_check, always, choose_node);

struct latr_symbol *const latr_hint_symbols[] = { &latr_hook(numa_migrate_check), NULL };

#else

LATR_ORIGINAL(numa_migrate_prep, int, struct page *, struct vm_area_struct *, unsigned long, int,
	      int *);

static int choose_node(struct page *page, struct vm_area_struct *vma, unsigned long address,
		       int page_node, int *flags)
{
	int node = NUMA_NO_NODE;

	if (latr_park_rescue(page_folio(page), latr_peek_pte(vma->vm_mm, address))) {
		*flags |= rescue_flags(page_folio(page));
		get_page(page);
	} else {
		node = latr_original(numa_migrate_prep)(page, vma, address, page_node, flags);
	}
	node = latr_park_allow_move(vma->vm_mm, node);
	latr_wrapper_done();
	return node;
}

LATR_WRAPPER(numa_migrate_prep, always, choose_node);

LATR_ORIGINAL(follow_page, struct page *, struct vm_area_struct *, unsigned long, unsigned int);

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
	const struct vm_area_struct *vma = (void *)latr_arg(regs, 0);

	return !(latr_arg(regs, 2) & FOLL_WRITE) &&
	       latr_pte_is_parked(latr_peek_pte(vma->vm_mm, latr_arg(regs, 1)));
}

LATR_WRAPPER(follow_page, leads_to_parked, follow_parked);

struct latr_symbol *const latr_hint_symbols[] = {
	&latr_hook(numa_migrate_prep),
	&latr_hook(follow_page),
	NULL
};

#endif
