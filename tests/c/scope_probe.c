// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: scope_probe [COMMAND...]
 *
 * Unmap and purge beside a thread that spins on another CPU. With a COMMAND, go
 * on until latr has a state pending, and then exec it. If standard input is a
 * file, map it with MAP_FPR and unmap it as well.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../tools/fpr/fpr.h"
#include "program.h"

#define PAGE 4096

static atomic_bool spinning;

static void *spin(void *unused)
{
	pin(1);
	for (;;)
		spinning = true;
	return unused;
}

static bool any_pending(void)
{
	FILE *file = fopen("/sys/kernel/latr/stats/pending_states", "r");
	int digit = file ? fgetc(file) : EOF;

	if (digit == EOF || fclose(file))
		err(1, "pending_states");
	return digit != '0';
}

int main(int argc, char **argv)
{
	pthread_t thread;

	alarm(120);
	pin(0);
	if (pthread_create(&thread, NULL, spin, NULL))
		errx(1, "pthread_create");

	for (int round = 0; round < 30 || (argc > 1 && !any_pending()); round++) {
		char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		/* Another process may have taken the thread's CPU. */
		for (spinning = false; !spinning;)
			sched_yield();
		*page = 1;
		madvise(page, PAGE, MADV_DONTNEED);
		*page = 1;
		mprotect(page, PAGE, PROT_NONE);
		madvise(page, PAGE, MADV_DONTNEED);
		mprotect(page, PAGE, PROT_READ | PROT_WRITE);
		*page = 1;
		munmap(page, PAGE);

		page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_POPULATE | MAP_FPR, STDIN_FILENO, 0);
		if (page != MAP_FAILED)
			munmap(page, PAGE);
	}
	if (argc == 1)
		return 0;
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
