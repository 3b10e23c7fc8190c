// SPDX-License-Identifier: GPL-2.0
/*
 * The timer thread, through which a program that makes no more calls gives
 * memory back. It ticks at the end of each window of half a second. A window is
 * quiet if it had no sample and no large free(). After a few of those the thread
 * parks: it stops the holding, and sleeps until the program is active again.
 *
 * Invariant: the thread blocks every signal, and wakes no idle program's CPU.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tlbmalloc.h"

#define WINDOW (SECOND / 2)
#define QUIET_WINDOWS 3
/* A program that keeps fewer CPUs busy than this is idle. */
#define IDLE_CPUS 0.05
#define REVIEW_PATIENCE (SECOND / 20)

enum activity { ACTIVE, QUIET, PARKED };

static _Atomic enum activity activity;
static atomic_bool stopping;
static sem_t wake;
static pthread_t timer;
static bool running;
/* The bytes that mmap() has asked a review for, and a futex that counts the answers. */
static atomic_long incoming;
static atomic_uint reviews;

long read_clock(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/*
 * Have the timer thread review before a mapping of @length bytes. The wait is
 * bounded, as a signal handler's thread may have an arena locked.
 */
void timer_review(size_t length)
{
	struct timespec patience = { .tv_nsec = REVIEW_PATIENCE };
	unsigned int before = reviews;
	int saved = errno;

	incoming += length;
	sem_post(&wake);
	syscall(SYS_futex, &reviews, FUTEX_WAIT_PRIVATE, before, &patience);
	errno = saved;
}

static void answer_review(void)
{
	long length = atomic_exchange(&incoming, 0);

	if (!length)
		return;
	policy_review(length);
	reviews++;
	syscall(SYS_futex, &reviews, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Returns false if the thread is to end. */
static bool sleep_until(long time)
{
	struct timespec end = { time / SECOND, time % SECOND };

	while (!stopping && (!sem_clockwait(&wake, CLOCK_MONOTONIC, &end) || errno == EINTR))
		answer_review();
	return !stopping;
}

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

static void *keep_time(void *unused)
{
	int quiet_windows = 0;

	pthread_setname_np(pthread_self(), "tlbmalloc");
	for (;;) {
		long start = read_clock(CLOCK_MONOTONIC);
		long used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
		double cpus;

		if (!sleep_until(start + WINDOW))
			return unused;
		cpus = (double)(read_clock(CLOCK_PROCESS_CPUTIME_ID) - used) /
		       (read_clock(CLOCK_MONOTONIC) - start);
		quiet_windows = atomic_exchange(&activity, QUIET) == ACTIVE ? 0 : quiet_windows + 1;
		policy_tick();
		if (quiet_windows >= QUIET_WINDOWS) {
			policy_rest(cpus < IDLE_CPUS);
			park();
		}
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
		  !next.pthread_create(&timer, &attributes, keep_time, NULL);
	pthread_attr_destroy(&attributes);
	return created;
}

/* threads.c serializes this and what follows. */
void timer_start(void)
{
	stopping = false;
	sem_init(&wake, 0, 0);
	running = create_timer();
	if (running)
		policy_allow_holding();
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
	policy_forbid_holding();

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
