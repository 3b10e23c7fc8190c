// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: writers anonymous|file|mergeable
 *
 * Two threads write to 8 MiB, and check each page before each store, until
 * SIGTERM. A third races with them through mprotect, fork, munmap and
 * MADV_FREE. The caller has the kernel swap, evict, move or merge meanwhile.
 * A file is made in the working directory.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define PAGES		2048
#define HOT_PAGES	16
#define RACE_PAGES	32
#define READ_WRITE	(PROT_READ | PROT_WRITE)

struct page {
	atomic_ulong value;
	char rest[4096 - sizeof(atomic_ulong)];
};

static struct page *pages;
static unsigned int stores[PAGES];
static atomic_bool stop;
static atomic_uint hot[2];
static bool mergeable, shared;
static int last_cpu;

/* KSM needs pages that are equal. A lost store shows all the same. */
static unsigned long expected(unsigned int page)
{
	return mergeable ? stores[page] % 2 : (unsigned long)page * !!stores[page] << 32 | stores[page];
}

static void check(unsigned int page)
{
	if (pages[page].value != expected(page))
		errx(1, "wrong byte: page %u has %lx, not %lx", page, pages[page].value,
		     expected(page));
}

static void store(unsigned int page)
{
	check(page);
	stores[page]++;
	pages[page].value = expected(page);
}

static struct page *map(size_t count, int flags, int file)
{
	struct page *memory = mmap(NULL, count * sizeof(*memory), READ_WRITE, flags, file, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, count * sizeof(*memory), MADV_NOHUGEPAGE);
	return memory;
}

/* Each writer has half of the pages. Its hot ones stay in its TLB, and it changes node at times. */
static void *write_pages(void *argument)
{
	unsigned int self = (long)argument, first = self * PAGES / 2, seed = self;

	for (unsigned int turn = 0; !stop; turn++) {
		if (turn % 4096 == 0)
			try_pin((self + turn / 4096) % 2 ? last_cpu : 0);
		if (turn % 64 == 0)
			hot[self] = first + rand_r(&seed) % (PAGES / 2 - RACE_PAGES);
		for (int i = 0; i < 32 * HOT_PAGES; i++)
			store(hot[self] + i % HOT_PAGES);
		store(first + rand_r(&seed) % (PAGES / 2));
	}
	return NULL;
}

static unsigned long sum(struct page *first)
{
	unsigned long total = 0;

	for (int i = 0; i < RACE_PAGES; i++)
		total += first[i].value;
	return total;
}

static bool stays_the_same(struct page *first)
{
	unsigned long before = sum(first);

	usleep(500);
	return sum(first) == before;
}

static void race_mprotect(struct page *first)
{
	if (mprotect(first, RACE_PAGES * sizeof(*first), PROT_READ))
		err(1, "mprotect");
	if (!stays_the_same(first))
		errx(1, "wrong byte: a store to read-only memory");
	if (mprotect(first, RACE_PAGES * sizeof(*first), READ_WRITE))
		err(1, "mprotect");
}

static void race_fork(struct page *first)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(!shared && !stays_the_same(first));
	if (waitpid(child, &status, 0) != child || status)
		errx(1, "wrong byte: the child saw its parent's store");
}

/* Check the last scratch memory, which has had time to be parked, and make the next. */
static void race_free_and_unmap(void)
{
	static struct page *scratch;

	for (int i = 0; scratch && i < RACE_PAGES; i++)
		if (i % 2 ? scratch[i].value > 1 : scratch[i].value != 2)
			errx(1, "wrong byte: page %d after MADV_FREE", i);
	if (scratch)
		munmap(scratch, RACE_PAGES * sizeof(*scratch));

	scratch = map(RACE_PAGES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	for (int i = 0; i < RACE_PAGES; i++)
		if (scratch[i].value++)
			errx(1, "wrong byte: new memory is not zero");
	madvise(scratch, RACE_PAGES * sizeof(*scratch), MADV_FREE);
	for (int i = 0; i < RACE_PAGES; i += 2)
		scratch[i].value = 2;
}

/* A writer that meets the mprotect tries again. */
static void on_signal(int number)
{
	if (number == SIGTERM)
		stop = true;
	else
		sched_yield();
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	int file = -1;

	if (argc != 2)
		errx(2, "usage: writers anonymous|file|mergeable");
	signal(SIGTERM, on_signal);
	signal(SIGSEGV, on_signal);
	last_cpu = sysconf(_SC_NPROCESSORS_CONF) - 1;
	mergeable = !strcmp(argv[1], "mergeable");
	shared = !strcmp(argv[1], "file");
	if (shared) {
		file = open(".", O_TMPFILE | O_RDWR, 0600);
		if (ftruncate(file, PAGES * sizeof(*pages)))
			err(1, "a file in the working directory");
	}
	pages = map(PAGES, shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file);
	madvise(pages, PAGES * sizeof(*pages), mergeable ? MADV_MERGEABLE : MADV_RANDOM);
	for (int page = 0; page < PAGES; page++)
		store(page);

	for (long i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, write_pages, (void *)i))
			errx(1, "cannot start a thread");
	for (unsigned int turn = 0; !stop; turn++) {
		race_mprotect(pages + hot[turn % 2]);
		if (turn % 16 == 15)
			race_fork(pages + hot[turn / 16 % 2]);
		if (turn % 4 == 0)
			race_free_and_unmap();
		if (shared && turn % 8 == 0)
			fdatasync(file);
		usleep(10000);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	for (int page = 0; page < PAGES; page++)
		check(page);
	return 0;
}
