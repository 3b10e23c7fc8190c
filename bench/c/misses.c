// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: misses MILLISECONDS
 *
 * What unmaps cost the TLBs, on the lab's CPU. The caller maps, touches and unmaps a few pages 10,000 times a
 * second, and reads its working set after each. A sibling goes through a larger one all the time. Prints
 * the misses and full flushes of each, per second.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../tests/c/program.h"
#include "counts.h"

#define PAGE		4096L
#define UNMAPPED	8
#define CALLERS_SET	200
#define SIBLINGS_SET	1000
#define PERIOD_NS	100e3
#define WARM_UP_NS	10e6

static char *map_pages(long pages)
{
	return map_or_exit(pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void touch(char *start, long pages)
{
	while (pages--)
		__atomic_store_n(start + pages * PAGE, 1, __ATOMIC_RELAXED);
}

static void *sibling(void *set)
{
	for (pin(1);; __builtin_ia32_pause())
		touch(set, SIBLINGS_SET);
	return NULL;
}

static void unmap_for(double nanoseconds, char *set)
{
	for (double next = now(), end = next + nanoseconds; next < end; next += PERIOD_NS) {
		char *memory = map_pages(UNMAPPED);

		touch(memory, UNMAPPED);
		must(munmap(memory, UNMAPPED * PAGE), "munmap");
		touch(set, CALLERS_SET);
		while (now() < next + PERIOD_NS)
			__builtin_ia32_pause();
	}
}

int main(int argc, char **argv)
{
	double seconds = argc == 2 ? atof(argv[1]) / 1e3 : 0;
	unsigned long before[2][NR_COUNTS];
	char *set = map_pages(SIBLINGS_SET);
	pthread_t thread;

	if (seconds <= 0)
		errx(2, "usage: misses MILLISECONDS");
	madvise(set, SIBLINGS_SET * PAGE, MADV_NOHUGEPAGE);
	touch(set, SIBLINGS_SET);
	if (pthread_create(&thread, NULL, sibling, set))
		errx(2, "cannot start a thread");
	pin(0);
	unmap_for(WARM_UP_NS, set);

	for (int cpu = 0; cpu < 2; cpu++)
		for (enum count what = 0; what < NR_COUNTS; what++)
			before[cpu][what] = count_of(cpu, what);
	unmap_for(seconds * 1e9, set);
	for (int cpu = 0; cpu < 2; cpu++)
		printf("misses%d=%.0f flushes%d=%.0f\n", cpu, (count_of(cpu, MISSES) - before[cpu][MISSES]) / seconds,
		       cpu, (count_of(cpu, FULL_FLUSHES) - before[cpu][FULL_FLUSHES]) / seconds);
	return 0;
}
