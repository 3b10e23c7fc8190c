// SPDX-License-Identifier: GPL-2.0
/*
 * One thread at a time has the turn. latr is lazy only while another CPU runs the same process,
 * so that thread's sibling keeps it company, by spinning in user mode. All other threads sleep.
 */
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "differ.h"

#define NOBODY (-1)

static struct {
	atomic_int holder, company;
	/* The company keeps writing its seat here. */
	atomic_int spinning;
	/* How many threads have come to wait for their first turn. */
	atomic_int seated;
	atomic_int bells[SEATS];
} *turns;

static void sleep_while(atomic_int *word, int value)
{
	syscall(SYS_futex, word, FUTEX_WAIT, value, NULL);
}

static void ring(atomic_int *word)
{
	++*word;
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/*
 * An emulator that runs its CPUs in turn switches at each PAUSE, which is slow. If it also counts
 * instructions for its clock, time needs some others between them to get on.
 */
static void spin(void)
{
	for (int i = 0; i < 200; i++)
		asm volatile("");
	__builtin_ia32_pause();
}

void reset_turns(void)
{
	if (!turns)
		turns = map_or_exit(sizeof(*turns), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	turns->holder = NOBODY;
	turns->company = NOBODY;
	turns->seated = 0;
}

/* Wait until every thread is seated, and give the turn to @first. */
void begin_turns(int first)
{
	int threads = 0, seated;

	for (int process = 0; process < plan.processes; process++)
		threads += plan.threads[process];
	while ((seated = turns->seated) < threads)
		sleep_while(&turns->seated, seated);
	turns->holder = first;
	ring(&turns->bells[first]);
}

static void call_company(int seat)
{
	int sibling = seat ^ 1;

	if (plan.threads[seat / 2] == 1)
		return;
	turns->spinning = NOBODY;
	turns->company = sibling;
	ring(&turns->bells[sibling]);
	while (turns->spinning != sibling)
		spin();
}

void await_turn(int seat)
{
	if (turns->holder == NOBODY)
		ring(&turns->seated);
	for (;;) {
		int rung = turns->bells[seat];

		if (turns->holder == seat)
			break;
		if (turns->company == seat) {
			turns->spinning = seat;
			spin();
		} else {
			sleep_while(&turns->bells[seat], rung);
		}
	}
	call_company(seat);
}

/*
 * The kernel passes over a page that still waits in some CPU's batch for the LRU lists, and when
 * a batch empties is a matter of chance. This advice empties this CPU's, and latr ignores it.
 */
void drain_lru_batch(void)
{
	char here;

	must(madvise((void *)((long)&here & -PAGE), PAGE, MADV_WILLNEED), "madvise");
}

/* The company stays where it can, as a context switch would end what latr has deferred. */
void pass_turn(int from, int to)
{
	drain_lru_batch();
	if (to == (from ^ 1))
		turns->company = from;
	else if (to % 2 != from % 2)
		turns->company = NOBODY;
	turns->holder = to;
	ring(&turns->bells[to]);
}

/* Long enough for a sweep, for a deadline, or for the release of retained pages. */
void nap(void)
{
	long milliseconds = ONE_OF(1, 5, 5, 50, 600);

	describe("sleep for %ld ms", milliseconds);
	turns->company = NOBODY;
	usleep(1000 * milliseconds);
	spend(milliseconds / 2);
	call_company(turns->holder);
}
