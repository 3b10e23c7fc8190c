// SPDX-License-Identifier: GPL-2.0
/* Which pages reclaim will come to next, on MGLRU and on the classic LRU. */
#include "base/latr.h"

#include <linux/memcontrol.h>
#include <linux/mm_inline.h>

#include "compat/mm/parking.h"
#include "compat/hooks/symbols.h"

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
