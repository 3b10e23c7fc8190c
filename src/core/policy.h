/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The policy decides whether laziness pays for one call of one process.
 *
 * It can only refuse. Whether laziness is safe is for each mechanism to check, and
 * no answer from here can make it less so.
 */
#ifndef LATR_POLICY_H
#define LATR_POLICY_H

#include <linux/compat.h>

#include "compat/tlb.h"
#include "core/part.h"
#include "core/scope.h"

extern unsigned int latr_policy;

/* Whether cost is no object for @mm: by its section, by a scope, or else by the tunable. */
static __always_inline bool latr_policy_is_always(struct mm_struct *mm)
{
	enum latr_policy own = static_branch_unlikely(&latr_scopes_have_policies) ? latr_scope_policy(mm) :
										    LATR_NO_POLICY;

	return (own == LATR_NO_POLICY ? READ_ONCE(latr_policy) : own) == LATR_ALWAYS;
}

/**
 * struct latr_habit - how one process has used the pages that one feature prepared for it
 * @unused: the share of them that it left untouched, out of LATR_ALL_PAGES
 * @pages: how many pages a call prepares on average, times 16; or 0 if each call saves
 *	a shootdown only when its page is used
 * @spares_no_fault: set if the kernel would have kept those pages mapped too
 * @refused: calls that were refused since the last sample
 * @misses: how many calls in a row have tried laziness, and had to fall back
 * @missed_for: the reason of the last of them
 * @audience: whom a flush would have interrupted at @looked
 * @looked: in jiffies
 *
 * Threads update a habit without a lock. A lost update only blurs an estimate.
 */
struct latr_habit {
	unsigned int unused, pages, refused, misses;
	enum latr_fallback missed_for;
	bool spares_no_fault;
	struct latr_audience audience;
	unsigned long looked;
};

#define LATR_ALL_PAGES 1024U

enum latr_fallback latr_policy_weigh(struct mm_struct *mm, struct latr_habit *habit);

/* The switch and the scope alone, for work that the kernel does to a process from outside. */
static __always_inline bool latr_policy_allows(const struct latr_feature *feature,
					       struct mm_struct *mm)
{
	return READ_ONCE(feature->on) &&
	       (feature->opt_in ? READ_ONCE(feature->everywhere) || latr_opted_in(feature, mm) :
				  latr_in_scope(mm));
}

/*
 * Whether @feature should be lazy for a call of @mm: LATR_GO_AHEAD, LATR_NOT_OURS or a
 * reason to fall back. A feature whose laziness can be wasted work passes its @habit.
 * This takes no lock. Its answer can change at any time, so nothing that only
 * finishes lazy work may ask.
 */
static __always_inline enum latr_fallback latr_policy_decide(const struct latr_feature *feature,
							 struct mm_struct *mm,
							 struct latr_habit *habit)
{
	/* A process with one thread causes no shootdown. */
	if (atomic_read(&mm->mm_users) < 2 || !latr_policy_allows(feature, mm))
		return LATR_NOT_OURS;
	return habit ? latr_policy_weigh(mm, habit) : LATR_GO_AHEAD;
}

static __always_inline bool latr_policy_admits(const struct latr_feature *feature,
					       struct mm_struct *mm)
{
	return latr_policy_decide(feature, mm, NULL) == LATR_GO_AHEAD;
}

/* For laziness that saves nothing but the shootdown: whether there is likely to be one. */
static __always_inline bool latr_policy_expects_shootdown(struct mm_struct *mm)
{
	return latr_tlb_has_company(mm) || latr_policy_is_always(mm);
}

/* A 32-bit process is not steered, so its next mmap() would most likely need the flush. */
static __always_inline bool latr_policy_expects_steering(void)
{
	return !in_ia32_syscall() || latr_policy_is_always(current->mm);
}

/**
 * struct latr_outcome - what became of lazy work
 * @prepared: pages that one call has just prepared
 * @used: prepared pages that the program has turned out to use
 * @unused: those that it has not
 * @miss: why a call had to fall back instead, or 0
 */
struct latr_outcome {
	unsigned int prepared, used, unused;
	enum latr_fallback miss;
};

void latr_policy_hear(struct latr_habit *habit, struct latr_outcome outcome);

struct latr_audience latr_policy_audience(struct mm_struct *mm, struct latr_habit *habit);
unsigned int latr_policy_timed_flush(struct mm_struct *mm);
bool latr_policy_flush_outweighs(struct mm_struct *mm, unsigned int clears);
void latr_policy_calibrate(void);

#endif /* LATR_POLICY_H */
