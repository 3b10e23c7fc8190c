/* SPDX-License-Identifier: GPL-2.0 */
/* gaps.c defines the term. The mmap lock protects all of this, as it does the quarantine. */
#ifndef LATR_GAPS_H
#define LATR_GAPS_H

#include <linux/jiffies.h>

/**
 * struct latr_answer - addresses that steering has given out
 * @start: the first of them
 * @end: the first address after them
 * @neighbour: the start of the mapping above, which they would have touched but for the gap
 */
struct latr_answer {
	unsigned long start, end, neighbour;
};

/**
 * struct latr_gaps - the answers of one process that may have a gap above them
 * @answers: those that the last audit kept, by address, and then the newer ones in their order
 * @nr: their number
 * @limit: how many it may have before the next audit
 * @audited: when the last was, in jiffies
 * @used_up: whether that found the gaps to cost as much as they may
 */
struct latr_gaps {
	struct latr_answer *answers;
	unsigned int nr, limit;
	unsigned long audited;
	bool used_up;
};

bool latr_gaps_reserve(struct latr_gaps *gaps);
bool latr_gaps_audit(struct latr_gaps *gaps);
void latr_gaps_free(struct latr_gaps *gaps);

/* Whether steering may give another answer. This may sleep on PREEMPT_RT. */
static inline bool latr_gaps_allow_another(struct latr_gaps *gaps)
{
	return likely(gaps->nr < gaps->limit) || latr_gaps_audit(gaps) || !latr_guard(MAP_COUNT);
}

/* Whether deferring an unmap would only lead to a backstop. It is soon tried again. */
static inline bool latr_gaps_are_used_up(const struct latr_gaps *gaps)
{
	return unlikely(gaps->used_up) && time_before(jiffies, gaps->audited + HZ / 10) &&
	       latr_guard(MAP_COUNT);
}

static inline void latr_gaps_note_answer(struct latr_gaps *gaps, struct latr_answer answer)
{
	if (likely(gaps->nr < gaps->limit))
		gaps->answers[gaps->nr++] = answer;
}

/* Most steered mappings are the next to be unmapped, and so need no audit. */
static inline void latr_gaps_note_unmap(struct latr_gaps *gaps, unsigned long start,
					unsigned long end)
{
	struct latr_answer *last;

	if (!gaps->nr)
		return;
	last = &gaps->answers[gaps->nr - 1];
	if (likely(start <= last->start && end >= last->end))
		gaps->nr--;
	else if (start <= last->neighbour && end > last->neighbour)
		last->neighbour = end;
}

#endif /* LATR_GAPS_H */
