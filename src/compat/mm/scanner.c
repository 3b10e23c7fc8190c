// SPDX-License-Identifier: GPL-2.0
/* The NUMA scanner's walk of one range, without its flush. */
#include "compat/tlb/built_in.h"

#include "base/latr.h"

#include <linux/memcontrol.h>
#include <asm/tlb.h>

#include "compat/mm/parking.h"
#include "compat/hooks/symbols.h"

#ifdef LATR_HAVE_PROTECTION_ARG
#define NUMA_PARAMS	pgprot_t, unsigned long
#define NUMA_ARGS	PAGE_NONE, MM_CP_PROT_NUMA
#else
#define NUMA_PARAMS	unsigned long
#define NUMA_ARGS	MM_CP_PROT_NUMA
#endif

LATR_IMPORT(change_protection, long, struct mmu_gather *, struct vm_area_struct *,
	    unsigned long, unsigned long, NUMA_PARAMS);

#if defined(CONFIG_NUMA_BALANCING) && defined(CONFIG_MEMCG) && defined(LATR_HAVE_MEMCG_COUNTS_SCANS)
#define COUNT_IN_MEMCG
#ifdef LATR_HAVE_MEMCG_IRQ_COUNT
#define COUNT_FUNCTION "__count_memcg_events"
#else
#define COUNT_FUNCTION "count_memcg_events"
#endif
LATR_IMPORT_AS(count_in_memcg, COUNT_FUNCTION, void, struct mem_cgroup *, enum vm_event_item,
	       unsigned long);
#endif

struct latr_symbol *const latr_scanner_symbols[] = {
	&latr_symbol(change_protection),
#ifdef COUNT_IN_MEMCG
	&latr_symbol(count_in_memcg),
#endif
	NULL
};

static void count_in_memcg(struct mm_struct *mm, long pages)
{
#ifdef COUNT_IN_MEMCG
	struct mem_cgroup *memcg;

	if (mem_cgroup_disabled())
		return;
	rcu_read_lock();
	memcg = mem_cgroup_from_task(rcu_dereference(mm->owner));
	local_irq_disable();
	if (memcg)
		latr_call(count_in_memcg)(memcg, NUMA_PTE_UPDATES, pages);
	local_irq_enable();
	rcu_read_unlock();
#endif
}

/*
 * Do what change_prot_numa() does, its counters included, and set @parked if a
 * flush is due. Given fullmm, the walk only notes ranges in the gather. The
 * flush for splitting a huge PMD does not go through it, and stays real.
 */
void latr_scanner_park(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		       bool *parked)
{
	struct mmu_gather unused = { .mm = vma->vm_mm, .fullmm = true };
	long pages = latr_call(change_protection)(&unused, vma, start, end, NUMA_ARGS);

	*parked |= pages != 0;
	if (pages > 0) {
		count_vm_numa_events(NUMA_PTE_UPDATES, pages);
		count_in_memcg(vma->vm_mm, pages);
	}
}

/* Let no scan of @mm begin within @delay jiffies. */
void latr_scanner_delay(struct mm_struct *mm, unsigned long delay)
{
#ifdef CONFIG_NUMA_BALANCING
	unsigned long next = READ_ONCE(mm->numa_next_scan), earliest = jiffies + delay;

	if (time_before(next, earliest))
		cmpxchg(&mm->numa_next_scan, next, earliest);
#endif
}

const char *latr_parking_bypass(void)
{
	if (!IS_ENABLED(CONFIG_NUMA_BALANCING))
		return "this kernel cannot resolve a fault on a parked page; use one with CONFIG_NUMA_BALANCING";
	return latr_platform_flush_bypass();
}
