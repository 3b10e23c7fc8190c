// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: coherence [TEST [broadcast|habit]]
 *
 * Run one of the tests in checks/ or in tools/checker/checks/, and exit with its verdict.
 * With no argument, list each test, its guards, the features that it needs, and whether it needs the lab's CPU.
 * `broadcast` first gets the process a global ASID, after which Linux flushes it with INVLPGB.
 * `habit` first shows the automatic policy a process whose reads of fresh pages are followed by writes.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "../program.h"
#include "lab.h"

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
	pthread_attr_t small;

	/* A write to the zero page would show latr a habit that the test does not expect. */
	NEED(!mlockall(MCL_CURRENT | MCL_FUTURE));
	NEED(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 16 * PAGE));
	pin(0);
	for (long cpu = 1; cpu < CPUS; cpu++)
		NEED(!pthread_create(&threads[cpu], &small, occupy, (void *)cpu));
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
	munlockall();
}

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

static void show_habit(void)
{
	char *memory = map_fresh(NULL, MIB);
	pthread_t thread;

	keep_pages_small(memory, MIB);
	NEED(!pthread_create(&thread, NULL, sleep_for_good, NULL));
	for (size_t offset = 0; offset < MIB; offset += PAGE)
		memory[offset] = try_read(memory + offset) + 1;
	/* Only their release tells the policy that the pages were used. Without it, one miss tips it. */
	NEED(falls_to_zero("retained_bytes"));
	unmap(memory, MIB);
	NEED(falls_to_zero("pending_states"));
}

static void describe(const struct test *test)
{
	printf("%s:%s:", test->name, test->guards ?: "");
	for (int i = 0; i < NR_FEATURES; i++)
		if (features_needed(test) & FEATURE_BIT(i))
			printf("%s ", known_features[i].name);
	printf(":%d\n", !!(test->needs & LAB_CPU));
}

int main(int argc, char **argv)
{
	add_hotplug_tests();
	if (argc > 2 && !strcmp(argv[2], "broadcast"))
		change_to_broadcasts();
	else if (argc > 2)
		show_habit();
	if (argc > 1)
		run_test(argv[1]);
	for (const struct test *test = all_tests; test; test = test->next)
		describe(test);
	return 0;
}
