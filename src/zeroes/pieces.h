/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. retained.h defines the terms. */
#ifndef LATR_ZEROES_PIECES_H
#define LATR_ZEROES_PIECES_H

#include "core/drain/drain.h"
#include "core/selftest.h"
#include "zeroes/retained.h"

static inline bool latr_mm_retains(const struct mm_struct *mm)
{
	const struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	return zeroes && !cpumask_empty(to_cpumask(zeroes->cpus));
}

/* retained.c */
int latr_retained_init(void);
int latr_retained_start(void);
void latr_retained_stop(void);
unsigned long latr_retained_hold(const struct latr_drain *drain);
unsigned long latr_retained_drain(const struct latr_drain *drain);
void latr_release_process(const struct mm_struct *mm);
bool latr_index_may_be_retained(pgoff_t index);
bool latr_range_may_be_retained(unsigned long start, unsigned long end);
bool latr_folio_is_retained(struct folio *folio);

/* watchers.c */
void latr_watch(struct mm_struct *mm);

extern struct latr_symbol *const latr_release_symbols[], *const latr_release_first_symbols[];
extern struct latr_symbol *const latr_watcher_symbols[], *const latr_zeroes_check_symbols[];
extern struct latr_symbol *const latr_taker_symbols[];
extern const struct latr_check latr_zeroes_checks[];

#endif /* LATR_ZEROES_PIECES_H */
