// SPDX-License-Identifier: GPL-2.0
/*
 * Make a few of the calls that latr speeds up or watches, and check what they leave. Unlike
 * shoot.c it runs on one CPU too, where its second thread sleeps.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "program.h"

#define PAGE	4096
#define ROUNDS	20

static atomic_bool started;

static void *accompany(void *unused)
{
	bool has_own_cpu = try_pin(1);

	for (started = true;;)
		if (!has_own_cpu)
			pause();
	return unused;
}

int main(void)
{
	struct rlimit limit;
	pthread_t thread;

	pin(0);
	if (pthread_create(&thread, NULL, accompany, NULL))
		errx(2, "cannot start a thread");
	while (!started)
		sched_yield();

	for (int round = 0; round < ROUNDS; round++) {
		atomic_char *page = map_or_exit(2 * PAGE, PROT_READ | PROT_WRITE,
						MAP_PRIVATE | MAP_ANONYMOUS, -1);

		/* A read gets a page of its own only in a mapping that has been written to. */
		page[PAGE] = 1;
		if (*page)
			errx(1, "a new page is not empty");
		*page = 1;
		must(madvise(page, PAGE, MADV_DONTNEED), "madvise");
		if (*page)
			errx(1, "a purged page is not empty");
		*page = 1;
		must(munmap(page, 2 * PAGE), "munmap");
	}
	must((long)sbrk(PAGE), "brk");
	must(getrlimit(RLIMIT_STACK, &limit), "getrlimit");
	must(setrlimit(RLIMIT_STACK, &limit), "setrlimit");
	return 0;
}
