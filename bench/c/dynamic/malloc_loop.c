// SPDX-License-Identifier: GPL-2.0
/*
 * Loops for a preloaded allocator. Each prints key=number words.
 *
 *   listing THREADS BLOCKS ROUNDS IDLE   the ptlbmalloc2 paper's Listing 1, with every page written
 *   calls                                what a small malloc() and free() cost, and a short thread
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../../tests/c/program.h"

#define BLOCK_SIZE 130048
#define PAGE 4096

static int blocks, rounds;
static pthread_barrier_t finished;

/* The sum of the numbers on the line that has @label. */
static long read_row(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char *line = NULL, *at = NULL, *end;
	size_t size;
	long sum = 0;

	if (!file)
		err(1, "%s", path);
	while (!at && getline(&line, &size, file) > 0)
		at = strstr(line, label);
	if (!at)
		errx(1, "%s has no row %s", path, label);
	for (end = at + strlen(label); end != at;) {
		at = end;
		sum += strtol(at, &end, 10);
	}
	free(line);
	fclose(file);
	return sum;
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		errx(1, "cannot create a thread");
	return thread;
}

static void *grow_and_shrink(void *unused)
{
	char *block[blocks];

	for (int round = 0; round < rounds; round++) {
		for (int i = 0; i < blocks; i++) {
			block[i] = malloc(BLOCK_SIZE);
			if (!block[i])
				err(1, "malloc");
			for (int offset = 0; offset < BLOCK_SIZE; offset += PAGE)
				block[i][offset] = round;
		}
		for (int i = blocks; i--;)
			free(block[i]);
	}
	/* Stay, as the end of a thread would prompt most allocators to tidy up. */
	pthread_barrier_wait(&finished);
	pause();
	return unused;
}

static void listing(int threads, int idle_seconds)
{
	long shootdowns = read_row("/proc/interrupts", "TLB:");
	double began = now();

	pthread_barrier_init(&finished, NULL, threads + 1);
	while (threads--)
		start(grow_and_shrink);
	pthread_barrier_wait(&finished);
	printf("seconds=%f ", (now() - began) / 1e9);
	sleep(idle_seconds);
	printf("shootdowns=%ld peak_mib=%f idle_mib=%f\n",
	       read_row("/proc/interrupts", "TLB:") - shootdowns,
	       read_row("/proc/self/status", "VmHWM:") / 1024.0,
	       read_row("/proc/self/status", "VmRSS:") / 1024.0);
}

static void *time_pairs(void *unused)
{
	const int pairs = 5000000;
	double began = now();

	for (int i = 0; i < pairs; i++)
		free(malloc(64));
	printf("%s_ns=%f ", gettid() == getpid() ? "alone" : "threaded",
	       (now() - began) / pairs);
	return unused;
}

static void *nothing(void *unused)
{
	return unused;
}

static void calls(void)
{
	const int threads = 500;
	double began;

	time_pairs(NULL);
	pthread_join(start(time_pairs), NULL);
	began = now();
	for (int i = 0; i < threads; i++)
		pthread_join(start(nothing), NULL);
	printf("thread_us=%f\n", (now() - began) / 1e3 / threads);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "calls")) {
		calls();
	} else if (argc == 6 && !strcmp(argv[1], "listing")) {
		blocks = atoi(argv[3]);
		rounds = atoi(argv[4]);
		listing(atoi(argv[2]), atoi(argv[5]));
	} else {
		errx(2, "usage: malloc_loop calls | listing THREADS BLOCKS ROUNDS IDLE");
	}
	return 0;
}
