/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_FLUSH_LOG_H
#define LATR_FLUSH_LOG_H

#include <linux/types.h>

/**
 * struct latr_range_flush - what the kernel asked for with one generation
 * @context: the address space's ctx_id, which is never used twice
 * @generation: its generation
 * @start: first address
 * @steps: how many addresses to invalidate
 * @stride_shift: their distance
 */
struct latr_range_flush {
	u64 context, generation;
	unsigned long start;
	u16 steps, stride_shift;
};

void latr_flush_log_add(const struct latr_range_flush *flush);
bool latr_flush_log_find(u64 context, u64 generation, struct latr_range_flush *flush);

#endif /* LATR_FLUSH_LOG_H */
