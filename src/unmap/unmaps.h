/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The unmap mechanism lets a feature put off the flush of a munmap(). Such a feature lists
 * latr_unmap_part among its needs, and has latr_mark_checks as its self-test.
 *
 *  - mark.c recognises a munmap() that may be deferred, and sees it through for the feature;
 *  - quarantine.c remembers the addresses that other CPUs may still translate;
 *  - backstops.c flushes before any of those addresses is mapped again;
 *  - steering.c has mmap() pick other addresses, so that the backstops seldom must, and bounds what
 *    that costs the process;
 *  - spare_table.c saves it a page table.
 */
#ifndef LATR_UNMAPS_H
#define LATR_UNMAPS_H

#include "compat/gather.h"
#include "core/mm_record.h"
#include "unmap/quarantine.h"

/**
 * struct latr_mark - the last munmap() of a process. mark.c has its steps
 * @gather: what the kernel would free after the flush. NULL after an unmap of any other kind
 * @start: the first address that was unmapped
 * @end: the first address after them
 * @feature: the one that has claimed the call, or NULL
 * @task: the caller, from a claim that has been granted until the call's end; else NULL
 * @mapping: the file whose pages are among them, or NULL
 * @cost: the memory that deferring would hold
 * @fallback: why not to defer after all, or LATR_GO_AHEAD
 * @armed: set just before the last flush. Any earlier one stays real
 * @generation: the feature's answer: that of the flush that it has deferred, or 0
 * @withheld: the rest of its answer: whether it has not even raised the mm's generation
 *
 * One for each process is enough, because each munmap() starts under the mmap write lock and keeps
 * at least the read lock to its end.
 */
struct latr_mark {
	struct mmu_gather *gather;
	unsigned long start, end;
	const struct latr_feature *feature;
	struct task_struct *task;
	const struct address_space *mapping;
	struct latr_cost cost;
	enum latr_fallback fallback;
	bool armed, withheld;
	u64 generation;
};

/**
 * struct latr_spare - an empty PTE table that munmap() has detached; see spare_table.c
 * @taken: the table of the munmap() in progress, which alone uses this field
 * @lock: protects the rest, except that anybody may take @table with xchg()
 * @table: the table of an earlier munmap(), or NULL
 * @block: the first address that @table covered
 * @generation: that of the flush which detached @table
 * @withheld: whether that flush was withheld, as in &struct latr_mark
 * @proven: no CPU can reach a table detached up to this generation
 */
struct latr_spare {
	struct page *taken;
	raw_spinlock_t lock;
	struct page *table;
	unsigned long block;
	u64 generation, proven;
	bool withheld;
};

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
 * struct latr_gaps - the answers of one process that may have a gap above them; see steering.c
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

/**
 * struct latr_unmaps - the mechanism's share of a process's record
 * @share: as in every share
 * @mark: see &struct latr_mark
 * @quarantine: addresses that other CPUs may still translate
 * @deferred: the generation of the last unmap that was deferred. Readers need no lock
 * @fence: no unmap that ends at or below this address comes within reach of a stack
 * @stack_pages: the size of all stacks when @fence was set
 * @spare: see &struct latr_spare
 * @gaps: what steering may have cost the process
 * @on_trial: in a self-test's address space, the feature that gets every munmap()
 */
struct latr_unmaps {
	struct latr_share share;
	struct latr_mark mark;
	struct latr_quarantine quarantine;
	u64 deferred;
	unsigned long fence, stack_pages;
	struct latr_spare spare;
	struct latr_gaps gaps;
	const struct latr_feature *on_trial;
};

extern struct latr_part latr_unmap_part;
extern struct latr_share_kind latr_unmaps_kind;
extern const struct latr_check latr_mark_checks[];

static __always_inline struct latr_unmaps *latr_unmaps_of(const struct mm_struct *mm)
{
	return latr_share_find(mm, &latr_unmaps_kind);
}

/* That of @mm, if it may have addresses in quarantine. */
static __always_inline struct latr_unmaps *latr_unmaps_quarantined(const struct mm_struct *mm)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(mm);

	return unmaps && !latr_quarantine_empty(&unmaps->quarantine) ? unmaps : NULL;
}

/* mark.c */

/* During the event `unmap`: the current process's, if this is a munmap() that nobody has claimed. */
static __always_inline struct latr_unmaps *latr_unmaps_unclaimed(void)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);

	return unmaps && unmaps->mark.gather && !unmaps->mark.feature ? unmaps : NULL;
}

/* The current process's, if the current task is inside a munmap() that a feature may defer. */
static __always_inline struct latr_unmaps *latr_unmaps_marked(void)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);

	return unmaps && READ_ONCE(unmaps->mark.task) == current ? unmaps : NULL;
}

void latr_mark_claim(struct latr_unmaps *unmaps, const struct latr_feature *feature,
		     const struct latr_unmap *unmap);
enum latr_fallback latr_mark_weigh(struct latr_unmaps *unmaps);
void latr_mark_arm(struct latr_unmaps *unmaps, enum latr_fallback fallback);
void latr_mark_list_pages(const struct latr_mark *mark, struct latr_held *held);
void latr_mark_take_pages(const struct latr_mark *mark);
void latr_mark_settle(struct latr_unmaps *unmaps);
void latr_mark_end(struct latr_unmaps *unmaps);
void latr_marks_wait(const struct latr_feature *feature);

/* backstops.c */
bool latr_stack_is_near(struct latr_unmaps *unmaps, unsigned long end);

/* steering.c. The mmap lock protects the gaps, as it does the quarantine. */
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

/* spare_table.c */
void latr_spare_keep(struct latr_unmaps *unmaps);
bool latr_tables_proven(struct latr_unmaps *unmaps, u64 generation);
void latr_spare_prove(struct latr_unmaps *unmaps, u64 generation);

/* What the files of this folder contribute to latr_unmap_part. */
extern struct latr_subscriber latr_mark_subscribers[], latr_backstop_subscribers[];
extern struct latr_subscriber latr_steering_subscribers[], latr_spare_subscribers[];
extern struct latr_symbol *const latr_gap_symbols[], *const latr_spare_symbols[];

#endif /* LATR_UNMAPS_H */
