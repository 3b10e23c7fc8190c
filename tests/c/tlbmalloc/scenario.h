/* SPDX-License-Identifier: GPL-2.0 */
/* A scenario exits with 0 if its checks hold, and prints key=number words for the test to judge. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1L << 20)
#define PAGE 4096
#define BLOCK 130048

#define CHECK(condition) \
	((condition) ? (void)0 : errx(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

/* Generous, so that only a fault, and no busy machine, can outlast it. */
#define EVENTUALLY(condition) do {				\
	for (int tries = 0; tries < 3000 && !(condition); tries++)	\
		usleep(10000);					\
	CHECK(condition);					\
} while (0)

struct scenario {
	const char *name;
	void (*run)(void);
};

extern const struct scenario memory_scenarios[], peak_scenarios[], process_scenarios[];
extern const struct scenario family_scenarios[];
extern char **arguments;

/* Written blocks, linked from the newest to the oldest. */
struct pile {
	struct pile *below;
	size_t size;
};

extern void *(*allocate)(size_t size);

struct pile *pile_up(long bytes, size_t block_size);
void pile_free(struct pile *pile);
/* Pile up and free, again and again. Returns the page faults, in piles' worth. */
double cycle(long bytes, size_t block_size, int rounds);

pthread_t start(void *(*function)(void *), void *argument);
void *finish(pthread_t thread);
void *stay(void *unused);
/* A number from /proc/self/status, read without allocating. */
long status(const char *field);
long rss_mib(void);

#endif
