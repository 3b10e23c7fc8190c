// SPDX-License-Identifier: GPL-2.0
/* What parking needs of the reverse map, the LRU and the NUMA scanner. */
#include "compat/built_in.h"

#include "base/latr.h"

#include <linux/memcontrol.h>
#include <linux/mm_inline.h>
#include <asm/tlb.h>

#include "compat/parking.h"
#include "compat/symbols.h"

/* Visiting the PTEs of a folio, without waiting for any sleeping lock */

#ifdef LATR_HAVE_CONST_ANON_LOCK
#define ANON_LOCK_FOLIO const struct folio
#else
#define ANON_LOCK_FOLIO struct folio
#endif

LATR_IMPORT(rmap_walk, void, struct folio *, struct rmap_walk_control *);
LATR_IMPORT(page_vma_mapped_walk, bool, struct page_vma_mapped_walk *);
LATR_IMPORT(folio_lock_anon_vma_read, struct anon_vma *, const struct folio *,
	    struct rmap_walk_control *);

struct latr_symbol *const latr_rmap_symbols[] = {
	&latr_symbol(rmap_walk),
	&latr_symbol(page_vma_mapped_walk),
	&latr_symbol(folio_lock_anon_vma_read),
	NULL
};

/* The kernel calls this through a pointer, which under IBT must lead to a function of ours. */
static struct anon_vma *lock_anon_vma(ANON_LOCK_FOLIO *folio, struct rmap_walk_control *control)
{
	return latr_call(folio_lock_anon_vma_read)(folio, control);
}

/* The folio must be locked. Returns false if the reverse map was busy. */
bool latr_rmap_walk(struct folio *folio, struct rmap_walk_control *control)
{
	control->try_lock = true;
	control->anon_lock = lock_anon_vma;
	latr_call(rmap_walk)(folio, control);
	return !control->contended;
}

bool latr_next_mapping(struct page_vma_mapped_walk *walk)
{
	return latr_call(page_vma_mapped_walk)(walk);
}

/* Which pages reclaim will come to next, on MGLRU and on the classic LRU */

#ifndef LATR_HAVE_LRUVEC_UNLOCK
#define lruvec_unlock_irq unlock_page_lruvec_irq
#endif

LATR_IMPORT(folio_lruvec_lock_irq, struct lruvec *, struct folio *);

struct latr_symbol *const latr_lru_symbols[] = { &latr_symbol(folio_lruvec_lock_irq), NULL };

struct peek {
	unsigned long *pfns;
	unsigned int nr;
	unsigned long seen, wanted;
	unsigned long steps;	/* bounds the time with interrupts off */
};

/* @generation is that of the list, or -1 on the classic LRU. */
static void peek_at(struct peek *peek, struct list_head *list, int generation)
{
	struct folio *folio;

	list_for_each_entry_reverse(folio, list, lru) {
		if (peek->seen >= peek->wanted || !peek->steps)
			return;
		peek->steps--;
#ifdef CONFIG_LRU_GEN
		/* Aging has promoted it, and left it here for reclaim to move. */
		if (folio_lru_gen(folio) != generation)
			continue;
#endif
		peek->seen += folio_nr_pages(folio);
		if (folio_mapped(folio))
			peek->pfns[peek->nr++] = folio_pfn(folio);
	}
}

static bool peek_at_generations(struct peek *peek, struct lruvec *lruvec, bool file)
{
#ifdef CONFIG_LRU_GEN
	typeof(lruvec->lrugen) *lists = &lruvec->lrugen;
	unsigned long seq;
	int zone;

	if (!lists->enabled)
		return false;
	for (seq = lists->min_seq[file]; seq < lists->max_seq; seq++) {
		int generation = lru_gen_from_seq(seq);

		for (zone = MAX_NR_ZONES - 1; zone >= 0; zone--)
			peek_at(peek, &lists->folios[generation][file][zone], generation);
	}
	return true;
#else
	return false;
#endif
}

/*
 * Look at the next @pages pages of the list that @isolated came from. Store the
 * mapped folios among them in @pfns, and return their number. @seen gets the
 * pages looked at. No reference is taken, so each PFN is only a guess.
 */
unsigned int latr_lru_peek(struct folio *isolated, unsigned long pages, unsigned long *pfns,
			   unsigned long *seen)
{
	struct peek peek = { .pfns = pfns, .wanted = pages, .steps = 2 * pages };
	struct lruvec *lruvec = latr_call(folio_lruvec_lock_irq)(isolated);
	bool file = folio_is_file_lru(isolated);

	__acquire(&lruvec->lru_lock);
	if (!peek_at_generations(&peek, lruvec, file))
		peek_at(&peek, &lruvec->lists[file ? LRU_INACTIVE_FILE : LRU_INACTIVE_ANON], -1);
	lruvec_unlock_irq(lruvec);
	*seen = peek.seen;
	return peek.nr;
}

/* The NUMA scanner's walk of one range, without its flush */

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
