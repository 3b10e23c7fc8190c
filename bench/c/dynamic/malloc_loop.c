// SPDX-License-Identifier: GPL-2.0
/*
 * Loops for a preloaded allocator. Each prints key=number words.
 *
 *   listing THREADS BLOCKS ROUNDS IDLE   the ptlbmalloc2 paper's Listing 1, with every page written
 *   turns THREADS BLOCKS ROUNDS          the same rounds, but one thread at a time
 *   repeat KIND COUNT                    COUNT small allocations and frees, for valgrind to count
 *   calls                                what a small malloc() and free() cost, and a short thread
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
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
static sem_t turn_over;
static long count;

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

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot create a thread");
	return thread;
}

static void one_round(void)
{
	char *block[blocks];

	for (int i = 0; i < blocks; i++) {
		block[i] = malloc(BLOCK_SIZE);
		if (!block[i])
			err(1, "malloc");
		for (int offset = 0; offset < BLOCK_SIZE; offset += PAGE)
			block[i][offset] = 1;
	}
	for (int i = blocks; i--;)
		free(block[i]);
}

static void *grow_and_shrink(void *unused)
{
	for (int round = 0; round < rounds; round++)
		one_round();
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
		start(grow_and_shrink, NULL);
	pthread_barrier_wait(&finished);
	printf("seconds=%f ", (now() - began) / 1e9);
	sleep(idle_seconds);
	printf("shootdowns=%ld peak_mib=%f idle_mib=%f\n",
	       read_row("/proc/interrupts", "TLB:") - shootdowns,
	       read_row("/proc/self/status", "VmHWM:") / 1024.0,
	       read_row("/proc/self/status", "VmRSS:") / 1024.0);
}

static void *take_turns(void *turn)
{
	while (!sem_wait(turn)) {
		one_round();
		sem_post(&turn_over);
	}
	return NULL;
}

static void turns(int threads)
{
	sem_t *turn = calloc(threads, sizeof(*turn));

	if (!turn)
		err(1, "calloc");
	sem_init(&turn_over, 0, 0);
	for (int i = 0; i < threads; i++) {
		sem_init(&turn[i], 0, 0);
		start(take_turns, &turn[i]);
	}
	for (int i = 0; i < threads * rounds; i++) {
		sem_post(&turn[i % threads]);
		sem_wait(&turn_over);
	}
	printf("peak_mib=%f\n", read_row("/proc/self/status", "VmHWM:") / 1024.0);
}

static void *pairs_of(void *size)
{
	for (long left = count; left; left--)
		free(malloc((size_t)size));
	return NULL;
}

static void *cleared_pairs_of(void *size)
{
	for (long left = count; left; left--)
		free(calloc(1, (size_t)size));
	return NULL;
}

/* Too many at once for the thread's cache. */
static void *batches_of(void *size)
{
	void *batch[500];

	for (long left = count; left > 0; left -= 500) {
		for (int i = 0; i < 500; i++)
			batch[i] = malloc((size_t)size);
		for (int i = 0; i < 500; i++)
			free(batch[i]);
	}
	return NULL;
}

static void repeat(const char *kind)
{
	if (!strcmp(kind, "alone"))
		pairs_of((void *)64);
	else if (!strcmp(kind, "small"))
		pthread_join(start(pairs_of, (void *)64), NULL);
	else if (!strcmp(kind, "larger"))
		pthread_join(start(pairs_of, (void *)1000), NULL);
	else if (!strcmp(kind, "calloc"))
		pthread_join(start(cleared_pairs_of, (void *)64), NULL);
	else if (!strcmp(kind, "batch"))
		pthread_join(start(batches_of, (void *)64), NULL);
	else
		errx(2, "KIND is alone, small, larger, calloc or batch");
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
	pthread_join(start(time_pairs, NULL), NULL);
	began = now();
	for (int i = 0; i < threads; i++)
		pthread_join(start(nothing, NULL), NULL);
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
	} else if (argc == 5 && !strcmp(argv[1], "turns")) {
		blocks = atoi(argv[3]);
		rounds = atoi(argv[4]);
		turns(atoi(argv[2]));
	} else if (argc == 4 && !strcmp(argv[1], "repeat")) {
		count = atol(argv[3]);
		repeat(argv[2]);
	} else {
		errx(2, "usage: malloc_loop listing | turns | repeat | calls; see its source");
	}
	return 0;
}
