// SPDX-License-Identifier: GPL-2.0
/* When memory stays, and when it goes back. */
#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "scenario.h"

#define LARGE (48 * MIB)
/* A tenth of that. */
#define LITTLE_MIB 4

static sem_t done;

static void wait_for(void *(*function)(void *), void *argument)
{
	sem_init(&done, 0, 0);
	start(function, argument);
	while (sem_wait(&done))
		;
}

static void *report_cycle(void *unused)
{
	long bytes = atol(arguments[0]) * MIB;

	printf("piles=%f\n", cycle(bytes, atol(arguments[1]), atoi(arguments[2])));
	return unused;
}

/* Arguments: MiB, block size, rounds. */
static void thread_cycles(void)
{
	finish(start(report_cycle, NULL));
}

static void main_cycles_beside_thread(void)
{
	start(stay, NULL);
	report_cycle(NULL);
}

static void main_cycles_after_thread(void)
{
	pthread_t thread = start(stay, NULL);

	pthread_cancel(thread);
	finish(thread);
	report_cycle(NULL);
}

static void main_cycles(void)
{
	report_cycle(NULL);
	CHECK(status("Threads:") == 1);
}

static void *burst(void *unused)
{
	cycle(LARGE, BLOCK, 3);
	return unused;
}

static void *burst_and_stay(void *unused)
{
	burst(NULL);
	sem_post(&done);
	return stay(unused);
}

static void idle_after_burst(void)
{
	wait_for(burst_and_stay, NULL);
	EVENTUALLY(rss_mib() < LITTLE_MIB);
}

static void ended_after_burst(void)
{
	finish(start(burst, NULL));
	CHECK(rss_mib() < LITTLE_MIB);
}

static void trim_after_burst(void)
{
	wait_for(burst_and_stay, NULL);
	malloc_trim(0);
	CHECK(rss_mib() < LITTLE_MIB);
}

static void *shrink_and_go_on(void *unused)
{
	struct pile *kept = pile_up(2 * LARGE, BLOCK);

	/* The thread stays busy, and its RSS stays within the budget. */
	cycle(2 * MIB, BLOCK, 2);
	cycle(LARGE, BLOCK, 1);
	sem_post(&done);
	while (kept)
		cycle(MIB, BLOCK, 1);
	return unused;
}

static void busy_after_shrinking(void)
{
	wait_for(shrink_and_go_on, NULL);
	EVENTUALLY(rss_mib() < 2 * LARGE / MIB + 2 * LITTLE_MIB);
}

static void *leave_hole(void *unused)
{
	struct pile *pile = pile_up(LARGE, BLOCK);

	pile_free(pile->below);
	sem_post(&done);
	return stay(unused);
}

static void idle_with_hole(void)
{
	wait_for(leave_hole, NULL);
	EVENTUALLY(rss_mib() < LITTLE_MIB);
}

static void *produce(void *unused __attribute__((unused)))
{
	return pile_up(LARGE, BLOCK);
}

static long wakeups_so_far(void)
{
	struct rusage everyone, this_thread;

	getrusage(RUSAGE_THREAD, &this_thread);
	getrusage(RUSAGE_SELF, &everyone);
	return everyone.ru_nvcsw - this_thread.ru_nvcsw;
}

static bool others_sleep_for_a_second(void)
{
	long before = wakeups_so_far();

	sleep(1);
	return wakeups_so_far() == before;
}

/* The arena's own thread is gone, and the timer has parked, before its blocks are freed. */
static void freed_late_by_another(void)
{
	struct pile *pile;
	int seconds = 0;

	start(stay, NULL);
	pile = finish(start(produce, NULL));
	while (!others_sleep_for_a_second())
		CHECK(++seconds < 30);
	pile_free(pile);
	EVENTUALLY(rss_mib() < LITTLE_MIB);
}

static void *use_once_and_stay(void *unused)
{
	cycle(LARGE, BLOCK, 1);
	sem_post(&done);
	return stay(unused);
}

/* Three threads in turn, and then a block with a mapping of its own. */
static void handover(void)
{
	for (int i = 0; i < 3; i++)
		wait_for(use_once_and_stay, NULL);
	cycle(LARGE, LARGE, 1);
	printf("peak_mib=%f\n", status("VmHWM:") / 1024.0);
}

/* As a library does that was loaded with RTLD_DEEPBIND. */
static void calls_that_bypass_us(void)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	void (*release)(void *block) = dlsym(libc, "free");
	struct pile *pile, *below;

	allocate = dlsym(libc, "malloc");
	start(stay, NULL);
	for (pile = pile_up(66 * MIB, BLOCK); pile; pile = below) {
		below = pile->below;
		release(pile);
	}
	CHECK(rss_mib() < LITTLE_MIB);
}

static void *release_in_a_race(void *unused)
{
	struct pile *pile = pile_up(LARGE, BLOCK);

	*(int *)dlsym(RTLD_DEFAULT, "race_once") = 1;
	malloc_trim(0);
	free(*(void **)dlsym(RTLD_DEFAULT, "raced_for"));
	pile_free(pile);
	return unused;
}

/* Needs racing_realloc.so, and one arena. */
static void anchor_moved_to_the_top(void)
{
	start(stay, NULL);
	finish(start(release_in_a_race, NULL));
	/* Staying busy rules out the purge of free pages that an idle program gets. */
	for (int i = 0; i < 3000 && rss_mib() >= LITTLE_MIB; i++) {
		free(malloc(BLOCK));
		usleep(10000);
	}
	CHECK(rss_mib() < LITTLE_MIB);
}

static void *reuse_gaps_while_growing(void *unused)
{
	struct pile *buffers[60];
	struct rusage before, after;

	/* From now on, blocks of these sizes lie in heaps. */
	free(malloc(3 * MIB));
	for (int i = 0; i < 60; i++) {
		buffers[i] = pile_up(2 * MIB, 2 * MIB);
		pile_up(BLOCK, BLOCK);
	}
	for (int i = 0; i < 60; i++)
		pile_free(buffers[i]);
	/* Enough to exceed the budget. */
	pile_up(80 * MIB, 80 * MIB);

	getrusage(RUSAGE_THREAD, &before);
	pile_up(120 * MIB, 2 * MIB);
	getrusage(RUSAGE_THREAD, &after);
	printf("faulted_mib=%ld\n", (after.ru_minflt - before.ru_minflt) * PAGE / MIB);
	return unused;
}

/* An arena of two heaps, with gaps of 2 MiB that glibc keeps and reuses. */
static void gaps_between_buffers(void)
{
	finish(start(reuse_gaps_while_growing, NULL));
}

static void *churn(void *seed)
{
	static struct pile *_Atomic shared[64];

	for (int i = 0; i < 400; i++) {
		struct pile *pile = pile_up(rand_r(seed) % MIB, 4097 + rand_r(seed) % (2 * BLOCK));

		pile_free(atomic_exchange(&shared[rand_r(seed) % 64], pile));
		if (!(rand_r(seed) % 20))
			malloc_trim(0);
	}
	return NULL;
}

/* Releases race with allocations, and with frees in other threads' arenas. */
static void contents_survive(void)
{
	unsigned int seeds[] = { 1, 2, 3, 4 };
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		threads[i] = start(churn, &seeds[i]);
	for (int i = 0; i < 4; i++)
		finish(threads[i]);
}

const struct scenario memory_scenarios[] = {
	{ "thread_cycles", thread_cycles },
	{ "main_cycles", main_cycles },
	{ "main_cycles_beside_thread", main_cycles_beside_thread },
	{ "main_cycles_after_thread", main_cycles_after_thread },
	{ "idle_after_burst", idle_after_burst },
	{ "ended_after_burst", ended_after_burst },
	{ "trim_after_burst", trim_after_burst },
	{ "busy_after_shrinking", busy_after_shrinking },
	{ "idle_with_hole", idle_with_hole },
	{ "freed_late_by_another", freed_late_by_another },
	{ "calls_that_bypass_us", calls_that_bypass_us },
	{ "handover", handover },
	{ "gaps_between_buffers", gaps_between_buffers },
	{ "anchor_moved_to_the_top", anchor_moved_to_the_top },
	{ "contents_survive", contents_survive },
	{}
};
