// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: coherence [TEST [broadcast]]
 *
 * Run one of the tests in tools/latrctl/coherence/, and exit with its verdict.
 * With no argument, list each test, its guards, its counters, and whether it needs the lab's CPU.
 * `broadcast` first gets the process a global ASID, after which Linux flushes it with INVLPGB.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "coherence/harness.h"
#include "program.h"

/* Linux gives such an ASID to a process that it sees on so many CPUs. */
#define CPUS 4

static atomic_int spinners;
static atomic_bool broadcasts;

static void *occupy(void *cpu)
{
	pin((long)cpu);
	for (spinners++; !broadcasts;)
		relax();
	return NULL;
}

static void change_to_broadcasts(void)
{
	char *page = map_fresh(NULL, PAGE);
	pthread_t threads[CPUS];

	pin(0);
	for (long cpu = 1; cpu < CPUS; cpu++)
		NEED(!pthread_create(&threads[cpu], NULL, occupy, (void *)cpu));
	while (spinners < CPUS - 1)
		usleep(1000);
	/* The kernel looks at a flush now and then. From then on, flushes interrupt nobody. */
	for (int quiet = 0, flushes = 0; quiet < 20; flushes++) {
		long before = counter("kernel_mprotect");

		NEED(flushes < 2000);
		*page = OLD;
		NEED(!mprotect(page, PAGE, PROT_READ) && !mprotect(page, PAGE, READ_WRITE));
		quiet = counter("kernel_mprotect") == before ? quiet + 1 : 0;
		usleep(quiet ? 0 : 1000);
	}
	broadcasts = true;
	for (long cpu = 1; cpu < CPUS; cpu++)
		pthread_join(threads[cpu], NULL);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		change_to_broadcasts();
	if (argc > 1)
		run_test(argv[1]);
	for (const struct test *test = all_tests; test; test = test->next)
		printf("%s:%s:%s:%d\n", test->name, test->guards ?: "", test->shows,
		       !!(test->needs & LAB_CPU));
	return 0;
}
