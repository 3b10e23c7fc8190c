// SPDX-License-Identifier: GPL-2.0
/*
 * The timer thread, through which a program that makes no more calls gives
 * memory back. It blocks every signal.
 */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "tlbmalloc.h"

#define SECOND 1000000000L
#define WINDOW (SECOND / 2)
/* After this many, every swing is forgotten and every release is done. */
#define QUIET_WINDOWS 3

enum activity { ACTIVE, QUIET, PARKED };

static _Atomic enum activity activity;
static atomic_bool stopping;
static sem_t wake, checked;
static pthread_t timer;
static bool running, glibc_checked;

static long read_clock(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* Returns false if the thread is to end. */
static bool sleep_until(long time)
{
	struct timespec end = { time / SECOND, time % SECOND };

	while (!stopping && (!sem_clockwait(&wake, CLOCK_MONOTONIC, &end) || errno == EINTR))
		;
	return !stopping;
}

/* An idle program gets no wake-ups from us. */
static void park(void)
{
	enum activity expected = QUIET;

	if (atomic_compare_exchange_strong(&activity, &expected, PARKED))
		while (!stopping && activity == PARKED)
			sem_wait(&wake);
}

void timer_note_activity(void)
{
	if (activity != ACTIVE && atomic_exchange(&activity, ACTIVE) == PARKED)
		sem_post(&wake);
}

static void *keep_time(void *check_glibc)
{
	int quiet_windows = 0;

	pthread_setname_np(pthread_self(), "tlbmalloc");
	if (check_glibc) {
		if (!policy_check_glibc())
			say_why_aside("this glibc's malloc does not trim as expected");
		sem_post(&checked);
	}
	for (;;) {
		long start = read_clock(CLOCK_MONOTONIC);
		long used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
		double cpus;

		if (!sleep_until(start + WINDOW))
			return NULL;
		cpus = (double)(read_clock(CLOCK_PROCESS_CPUTIME_ID) - used) /
		       (read_clock(CLOCK_MONOTONIC) - start);
		quiet_windows = atomic_exchange(&activity, QUIET) == ACTIVE ? 0 : quiet_windows + 1;
		policy_tick(cpus, quiet_windows);
		if (mode != COUNTING || (quiet_windows >= QUIET_WINDOWS && cpus < IDLE_CPUS))
			park();
	}
}

static bool create_timer(void)
{
	pthread_attr_t attributes;
	sigset_t all;
	bool created;

	sigfillset(&all);
	if (pthread_attr_init(&attributes))
		return false;
	created = !pthread_attr_setsigmask_np(&attributes, &all) &&
		  !next.pthread_create(&timer, &attributes, keep_time,
				       glibc_checked ? NULL : &checked);
	pthread_attr_destroy(&attributes);
	return created;
}

/* Start the thread and, with it to release, the holding. threads.c serializes this and the rest. */
void timer_start(void)
{
	if (glibc_checked && mode != COUNTING)
		return;
	stopping = false;
	sem_init(&wake, 0, 0);
	sem_init(&checked, 0, 0);
	running = create_timer();
	if (!running)
		return;
	while (!glibc_checked)
		glibc_checked = !sem_wait(&checked);
	if (mode == COUNTING)
		policy_start_holding();
	else
		timer_stop();
}

void timer_stop(void)
{
	struct timespec pause = { .tv_nsec = 20000 }, unused;
	bool has_clock;
	clockid_t clock;

	if (!running)
		return;
	running = false;
	has_clock = !pthread_getcpuclockid(timer, &clock);
	stopping = true;
	sem_post(&wake);
	pthread_join(timer, NULL);
	activity = ACTIVE;
	policy_stop_holding();

	/*
	 * The join returns before the kernel stops counting the thread, which is
	 * what unshare() goes by. Its clock lasts as long. A tracer can delay that.
	 */
	for (int i = 0; has_clock && i < 1000 && !clock_gettime(clock, &unused); i++)
		nanosleep(&pause, NULL);
}

void timer_after_fork(void)
{
	running = false;
	activity = ACTIVE;
	policy_after_fork();
}
