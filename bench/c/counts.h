/* SPDX-License-Identifier: GPL-2.0 */
/* What the lab's CPU has counted. On any other, these numbers mean nothing. */
#ifndef BENCH_COUNTS_H
#define BENCH_COUNTS_H

#include "../../lab/cpu/calls.h"

static inline unsigned long count_of(unsigned int cpu, enum count what)
{
	unsigned int low = LEAF_COUNT, high;

	asm volatile("cpuid" : "+a" (low), "+b" (what), "+c" (cpu), "=d" (high));
	return (unsigned long)high << 32 | low;
}

#endif /* BENCH_COUNTS_H */
