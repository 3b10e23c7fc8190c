// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: leaver SCRIPT
 *
 * Purge page after page while a shell runs SCRIPT, whose $PPID is this process. Then write a zero
 * to each page, and print how many are missing after latr's release. On the stock kernel none is.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define PAGE	4096
#define PAGES	128

static void *rest(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* Returns a pipe to close when it is to begin. A later fork would release the pages by itself. */
static int prepare_shell(const char *script)
{
	int ends[2];
	char byte;

	must(pipe(ends), "pipe");
	if (must(fork(), "fork"))
		return ends[1];
	close(ends[1]);
	must(read(ends[0], &byte, 1), "read");
	execlp("sh", "sh", "-ec", script, NULL);
	err(2, "sh");
}

static void purge(char *page)
{
	*page = 1;
	must(madvise(page, PAGE, MADV_DONTNEED), "madvise");
}

int main(int argc, char **argv)
{
	unsigned char present[PAGES];
	int gate, status, missing = 0;
	pthread_t thread;
	char *pages;

	if (argc != 2)
		errx(2, "usage: leaver SCRIPT");
	gate = prepare_shell(argv[1]);
	if (pthread_create(&thread, NULL, rest, NULL))
		errx(2, "cannot start a thread");
	pages = map_or_exit(PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (int i = 0; i < PAGES; i++)
		purge(pages + i * PAGE);
	close(gate);
	for (int i = 0; !must(waitpid(-1, &status, WNOHANG), "waitpid"); i++) {
		purge(pages + i % PAGES * PAGE);
		usleep(5000);
	}
	if (status)
		errx(1, "the script failed");

	for (int i = 0; i < PAGES; i++) {
		if (__atomic_exchange_n(pages + i * PAGE, 0, __ATOMIC_RELAXED))
			errx(1, "a purged page is not empty");
	}
	sleep(1);
	must(mincore(pages, PAGES * PAGE, present), "mincore");
	for (int i = 0; i < PAGES; i++)
		missing += !(present[i] & 1);
	printf("%d\n", missing);
	return 0;
}
