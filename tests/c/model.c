// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: model SEED STEPS [THREADS]
 *
 * Threads on CPUs of their own, by default on all, apply random memory calls to
 * shared regions, and compare what they read with a model of the expected
 * contents. Each takes STEPS steps; with 0 they run until SIGTERM. Exits 1 on a
 * wrong byte.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define WORDS		(4096 / sizeof(long))
#define REGIONS		8
#define MAX_PAGES	24
#define READ_WRITE	(PROT_READ | PROT_WRITE)
#define PRIVATE		(MAP_PRIVATE | MAP_ANONYMOUS)

/* A mapping, and the value in the first and last word of each of its pages. */
struct region {
	atomic_flag busy;
	long (*memory)[WORDS];
	size_t pages;
	long expected[MAX_PAGES];
};

static struct region regions[REGIONS];
static unsigned int seed;
static long steps;
static atomic_bool stopped;
static __thread unsigned int random_state;

static size_t below(size_t limit)
{
	return rand_r(&random_state) % limit;
}

static size_t bytes(size_t pages)
{
	return pages * WORDS * sizeof(long);
}

static void need(bool done, const char *call)
{
	if (!done)
		err(1, "seed %u: %s", seed, call);
}

static void forget(struct region *region, size_t first, size_t end)
{
	while (first < end)
		region->expected[first++] = 0;
}

static void verify(struct region *region)
{
	for (size_t page = 0; page < region->pages; page++) {
		long first = region->memory[page][0], last = region->memory[page][WORDS - 1];

		if (first != region->expected[page] || last != first)
			errx(1, "seed %u: wrong byte: %p holds %lx and %lx, not %lx", seed,
			     region->memory[page], first, last, region->expected[page]);
	}
}

static void store(struct region *region)
{
	for (size_t page = below(region->pages); page < region->pages; page++) {
		long value = below(8) ? rand_r(&random_state) : 0;

		region->memory[page][0] = value;
		region->memory[page][WORDS - 1] = value;
		region->expected[page] = value;
	}
}

/* Some new mappings ask for the old address, which another may have taken by now. */
static void replace(struct region *region)
{
	need(!region->memory || !munmap(region->memory, bytes(region->pages)), "munmap");
	region->pages = 1 + below(MAX_PAGES);
	region->memory = mmap(below(4) ? NULL : region->memory, bytes(region->pages), READ_WRITE,
			      PRIVATE, -1, 0);
	need(region->memory != MAP_FAILED, "mmap");
	forget(region, 0, MAX_PAGES);
}

static void trim(struct region *region)
{
	size_t kept = 1 + below(region->pages);

	need(kept == region->pages || !munmap(region->memory + kept, bytes(region->pages - kept)),
	     "munmap");
	forget(region, kept, MAX_PAGES);
	region->pages = kept;
}

static void resize(struct region *region)
{
	size_t pages = 1 + below(MAX_PAGES);

	region->memory = mremap(region->memory, bytes(region->pages), bytes(pages), MREMAP_MAYMOVE);
	need(region->memory != MAP_FAILED, "mremap");
	forget(region, pages, MAX_PAGES);
	region->pages = pages;
}

static void purge(struct region *region)
{
	size_t first = below(region->pages), count = 1 + below(region->pages - first);

	need(!madvise(region->memory + first, bytes(count), MADV_DONTNEED), "madvise");
	forget(region, first, first + count);
}

static void protect(struct region *region)
{
	need(!mprotect(region->memory, bytes(region->pages), PROT_READ), "mprotect");
	verify(region);
	need(!mprotect(region->memory, bytes(region->pages), READ_WRITE), "mprotect");
}

/* The child has its own copy of the model, and both sides go on changing theirs. */
static void branch(struct region *region)
{
	pid_t child = fork();
	int status;

	verify(region);
	purge(region);
	store(region);
	verify(region);
	if (!child)
		_exit(0);
	need(waitpid(child, &status, 0) == child, "fork");
	if (status)
		errx(1, "seed %u: wrong byte in a child", seed);
}

static void (*choose(void))(struct region *)
{
	static void (*const common[])(struct region *) = {
		store, store, store, replace, replace, trim, purge, purge, purge,
	};
	static void (*const rare[])(struct region *) = { resize, resize, protect };

	if (!below(500))
		return branch;
	if (!below(20))
		return rare[below(sizeof(rare) / sizeof(*rare))];
	return common[below(sizeof(common) / sizeof(*common))];
}

static void apply(void (*action)(struct region *))
{
	struct region *region;

	do
		region = &regions[below(REGIONS)];
	while (atomic_flag_test_and_set(&region->busy));
	action(region);
	atomic_flag_clear(&region->busy);
}

static void *work(void *cpu)
{
	/* This fails for a CPU that is offline just now, and any other will do. */
	try_pin((long)cpu);

	random_state = seed * 1000 + (long)cpu;
	for (long step = 0; !stopped && (!steps || step < steps); step++) {
		/* Mostly read: a thread that sleeps in the kernel loses its stale entries. */
		for (size_t reads = below(128); reads; reads--)
			apply(verify);
		apply(choose());
	}
	return NULL;
}

static void stop(int number)
{
	stopped = number;
}

int main(int argc, char **argv)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF), count = argc == 4 ? atol(argv[3]) : cpus;
	pthread_t *threads = calloc(count, sizeof(*threads));

	if (argc < 3 || argc > 4 || count < 1 || count > REGIONS)
		errx(2, "usage: model SEED STEPS [THREADS], with 1 to %d threads", REGIONS);
	seed = atol(argv[1]);
	steps = atol(argv[2]);
	signal(SIGTERM, stop);

	for (int i = 0; i < REGIONS; i++)
		replace(&regions[i]);
	for (long i = 0; i < count; i++) {
		long cpu = (seed + i * cpus / count) % cpus;

		need(!pthread_create(&threads[i], NULL, work, (void *)cpu), "pthread_create");
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < REGIONS; i++)
		verify(&regions[i]);
	return 0;
}
