/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. retained.h defines the terms. */
#ifndef LATR_ZEROES_PIECES_H
#define LATR_ZEROES_PIECES_H

#include "compat/mm/marks.h"
#include "core/drain/drain.h"
#include "core/selftest.h"
#include "zeroes/retained.h"

static inline bool latr_mm_retains(const struct mm_struct *mm)
{
	const struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	return zeroes && !cpumask_empty(to_cpumask(zeroes->cpus));
}

/* No page is retained until a thread of the process has surveyed it. A full barrier. */
static inline void latr_survey_again(struct latr_zeroes *zeroes)
{
	atomic_add_return(2, &zeroes->survey_due);
}

static inline bool latr_survey_allows(const struct latr_zeroes *zeroes)
{
	/* Pairs with survey(). */
	return smp_load_acquire(&zeroes->surveyed) == atomic_read(&zeroes->survey_due);
}

static inline bool latr_may_retain_now(const struct latr_zeroes *zeroes)
{
	return latr_survey_allows(zeroes) && !latr_mm_has(zeroes->share.mm, LATR_MM_WATCHED);
}

/* retained.c */
int latr_retained_init(void);
int latr_retained_start(void);
void latr_retained_stop(void);

/* table.c */
bool latr_index_may_be_retained(pgoff_t index);
bool latr_range_may_be_retained(unsigned long start, unsigned long end);
bool latr_folio_is_retained(struct folio *folio);

/* release.c */
unsigned long latr_retained_hold(const struct latr_drain *drain);
unsigned long latr_retained_drain(const struct latr_drain *drain);
void latr_release_process(const struct mm_struct *mm);

/* watchers.c */
void latr_watch(struct mm_struct *mm);

extern struct latr_symbol *const latr_release_symbols[], *const latr_release_first_symbols[];
extern struct latr_symbol *const latr_watcher_symbols[], *const latr_zeroes_check_symbols[];
extern struct latr_symbol *const latr_taker_symbols[], *const latr_move_symbols[];
extern const struct latr_check latr_zeroes_checks[];

#endif /* LATR_ZEROES_PIECES_H */
