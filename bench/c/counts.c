// SPDX-License-Identifier: GPL-2.0
/* Print the TLB misses and the page faults that the lab's CPUs have counted, on user addresses. */
#include <stdio.h>
#include <unistd.h>

#include "counts.h"

int main(void)
{
	unsigned long misses = 0, faults = 0;

	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		misses += count_of(cpu, MISSES);
		faults += count_of(cpu, FAULTS);
	}
	printf("misses=%lu faults=%lu\n", misses, faults);
	return 0;
}
