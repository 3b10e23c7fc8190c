// SPDX-License-Identifier: GPL-2.0
/*
 * Another user's process, which unmaps and purges a few pages now and then.
 *
 * The counters are the whole machine's. So both its threads are real-time ones,
 * and what is counted during a burst is theirs. They find the rings and the
 * module's locks as the crowd left them.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

#include "crowd.h"

#define MODEST_USER	1002
#define BURSTS		40
#define ROUNDS		25

static atomic_bool bursting, spinning;
static sem_t begin;

static void *spin(void *unused)
{
	for (;;) {
		sem_wait(&begin);
		while (bursting)
			spinning = true;
	}
	return unused;
}

struct tally {
	long lazy, busy, ipis, sleeps;
};

static void count(struct tally *tally, int sign)
{
	struct rusage usage;

	tally->lazy += sign * (sum_after(LATR "stats/munmap_deferred", "") +
			       sum_after(LATR "stats/dontneed_zeroed", ""));
	tally->busy += sign * sum_after(LATR "stats/fallback_busy", "");
	tally->ipis += sign * sum_after("/proc/interrupts", "CAL:");
	getrusage(RUSAGE_THREAD, &usage);
	tally->sleeps += sign * usage.ru_nvcsw;
}

/* Prints its figures, and stays, so that no exit retires its states for it. */
void be_modest(void)
{
	char *page = map(PAGE, 0);
	struct tally tally = {};
	pthread_t thread;

	sem_init(&begin, false, 0);
	pin(1);
	if (pthread_create(&thread, NULL, spin, NULL))
		errx(1, "cannot start a thread");
	pin(0);
	MUST(sched_setparam(0, &(struct sched_param){ 2 }));
	become_user(MODEST_USER);

	for (int burst = 0; burst < BURSTS; burst++) {
		usleep(50000);
		bursting = true;
		spinning = false;
		sem_post(&begin);
		while (!spinning)
			;
		count(&tally, -1);
		for (int round = 0; round < ROUNDS; round++)
			unmap_and_purge(page);
		count(&tally, 1);
		bursting = false;
	}
	printf("calls=%d lazy=%ld busy=%ld ipis=%ld sleeps=%ld ", 2 * BURSTS * ROUNDS, tally.lazy,
	       tally.busy, tally.ipis, tally.sleeps);
	fflush(stdout);
	raise(SIGSTOP);
}
