/* SPDX-License-Identifier: GPL-2.0 */
/* The IPIs that each CPU has received, from /proc/interrupts. */
#ifndef LATRCTL_UTIL_INTERRUPTS_H
#define LATRCTL_UTIL_INTERRUPTS_H

#include <stddef.h>
#include <stdint.h>

/* Rows of that file. A shootdown is a kind of function call, so it counts in both. */
enum interrupt_row { CALL_ROW, TLB_ROW, NR_INTERRUPT_ROWS };

/* The kernel counts in 32 bits on each CPU, so a sum of two counts means nothing once one wraps. */
struct cpu_interrupts {
	unsigned int cpu;
	uint32_t count[NR_INTERRUPT_ROWS];
};

/* The CPUs that are online, by rising number. The caller frees @at. */
struct interrupts {
	size_t nr_cpus;
	struct cpu_interrupts *at;
};

struct interrupts read_interrupts(void);
unsigned long long interrupts_between(const struct interrupts *before, const struct interrupts *after,
				      enum interrupt_row row);

#endif /* LATRCTL_UTIL_INTERRUPTS_H */
