/* SPDX-License-Identifier: GPL-2.0 */
/* How writeback.c hands a batch to clean_ahead.c. */
#ifndef LATR_CLEAN_AHEAD_H
#define LATR_CLEAN_AHEAD_H

#include <linux/pagemap.h>

#include "core/part.h"

#define LATR_BATCH_RUNS 48

/* Dirty pages of one file that writeback is about to write, as runs of page offsets, in order. */
struct latr_dirty_runs {
	unsigned int nr;
	struct {
		pgoff_t first, end;
	} runs[LATR_BATCH_RUNS];
};

bool latr_clean_ahead(const struct latr_feature *feature, struct folio *folio,
		      const struct latr_dirty_runs *dirty);

extern struct latr_counter latr_writeback_cleaned;

#endif /* LATR_CLEAN_AHEAD_H */
