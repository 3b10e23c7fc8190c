/* SPDX-License-Identifier: GPL-2.0 */
/* gaps.c defines the term. The mmap lock protects all of this, as it does the quarantine. */
#ifndef LATR_GAPS_H
#define LATR_GAPS_H

#include <linux/jiffies.h>

#include "unmap/quarantine.h"

/**
 * struct latr_gaps - the steered mappings of one process that may have a gap above them
 * @answer: steering's last answer, until a mapping takes all or part of it
 * @ends: where those mappings end
 * @nr: entries in @ends
 * @room: its size
 * @used_up: whether the last audit found as many gaps as the process may have
 * @audited: when that was, in jiffies
 */
struct latr_gaps {
	struct latr_range answer;
	unsigned long *ends;
	unsigned int nr, room;
	bool used_up;
	unsigned long audited;
};

bool latr_gaps_reserve(struct latr_gaps *gaps);
bool latr_gaps_audit(struct latr_gaps *gaps);
void latr_gaps_free(struct latr_gaps *gaps);

/* Whether steering may give another answer. This may sleep on PREEMPT_RT. */
static inline bool latr_gaps_allow_another(struct latr_gaps *gaps)
{
	return likely(gaps->nr < gaps->room) || latr_gaps_audit(gaps) || !latr_guard(MAP_COUNT);
}

/* Whether deferring an unmap would only lead to a backstop. After a second, it is tried again. */
static inline bool latr_gaps_are_used_up(const struct latr_gaps *gaps)
{
	return unlikely(gaps->used_up) && time_before(jiffies, gaps->audited + HZ) &&
	       latr_guard(MAP_COUNT);
}

/* A mapping is about to be made that ends at @end. */
static inline void latr_gaps_note_mapping(struct latr_gaps *gaps, unsigned long end)
{
	if (end > gaps->answer.start && end <= gaps->answer.end && gaps->nr < gaps->room)
		gaps->ends[gaps->nr++] = end;
	gaps->answer.end = 0;
}

/* Most steered mappings are the next to be unmapped, and so need no audit. */
static inline void latr_gaps_note_unmap(struct latr_gaps *gaps, unsigned long start,
					unsigned long end)
{
	if (gaps->nr && gaps->ends[gaps->nr - 1] > start && gaps->ends[gaps->nr - 1] <= end)
		gaps->nr--;
}

#endif /* LATR_GAPS_H */
