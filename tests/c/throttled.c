// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: throttled NEIGHBOUR VICTIM
 *
 * Two unrelated processes share CPU 0, and so its table of retained pages. Each joins the cgroup
 * whose cgroup.procs is named. The neighbour keeps using that table, and should have a CPU quota
 * that stops it for half a second at a time. The victim purges memory, and then needs that room for
 * other memory; and it forks. It prints how often it slept for long in either.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define PAGE		4096L
#define PURGED		(256 * PAGE)
#define NEEDED		(448 * PAGE)
#define SECONDS		6
#define LONG_WAIT	250e6

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

static void join(const char *procs)
{
	pthread_t thread;

	must(write(must(open(procs, O_WRONLY), procs), "0", 1), procs);
	pthread_create(&thread, NULL, sleep_for_good, NULL);
}

static char *map(long size, int flags)
{
	return map_or_exit(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1);
}

/* Asking what is resident brings about a release, which is where a CPU quota can stop a task. */
static void read_and_ask(void)
{
	char *memory = map(PURGED, 0);

	for (long page = 0; page < PURGED / PAGE; page++) {
		if (!__atomic_load_n(memory + page * PAGE, __ATOMIC_RELAXED) && !(page % 16))
			memory[page * PAGE] = 1;
		if (page % 4 == 3)
			mincore(memory, PAGE, &(unsigned char){ 0 });
	}
	munmap(memory, PURGED);
}

static void need_room(void)
{
	munmap(map(NEEDED, MAP_POPULATE), NEEDED);
}

static pid_t child;

static void start_child(void)
{
	child = must(fork(), "fork");
	if (!child)
		_exit(0);
}

static long sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* A busy host can make any step slow, but does not put it to sleep. */
static bool waits_for_long(void (*step)(void))
{
	long before = sleeps();
	double start = now();

	step();
	return now() - start > LONG_WAIT && sleeps() != before;
}

int main(int argc, char **argv)
{
	int waits = 0, round = 0;
	pid_t neighbour;
	char *memory;

	if (argc != 3)
		errx(2, "usage: throttled NEIGHBOUR VICTIM");
	pin(0);
	must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "prctl");
	neighbour = must(fork(), "fork");
	if (!neighbour)
		for (join(argv[1]);;)
			read_and_ask();

	join(argv[2]);
	memory = map(PURGED, 0);
	for (double end = now() + SECONDS * 1e9; now() < end; round++) {
		for (long offset = 0; offset < PURGED; offset += PAGE)
			memory[offset] = 1;
		must(madvise(memory, PURGED, MADV_DONTNEED), "madvise");
		usleep(60000);
		waits += waits_for_long(round % 2 ? need_room : start_child);
		if (!(round % 2))
			waitpid(child, NULL, 0);
	}
	kill(neighbour, SIGKILL);
	waitpid(neighbour, NULL, 0);
	printf("%d\n", waits);
}
