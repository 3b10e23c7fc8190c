// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: shoot CAUSE COUNT [NAME]
 *
 * Cause COUNT shootdowns of one kind on CPU 0, beside a thread that spins on CPU 1, and print
 * the pid. NAME becomes the name of the process. For numa, COUNT is seconds of CPU time.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

#define PAGE		4096
#define LARGE		(128 * PAGE)
#define OVER_BUDGET	(1536 * PAGE)
#define WRITABLE	(PROT_READ | PROT_WRITE)
#define MPOL_MF_MOVE	2

static atomic_bool spinning;

static char *map(size_t size, int sharing)
{
	char *memory = mmap(NULL, size, WRITABLE, sharing | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void check(long result)
{
	if (result < 0)
		err(1, "the call failed");
}

/* In small pages, so that only its size stands in latr's way. */
static char *touch_many(void)
{
	char *memory = map(OVER_BUDGET, MAP_PRIVATE);

	madvise(memory, OVER_BUDGET, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < OVER_BUDGET; at += PAGE)
		memory[at] = 1;
	return memory;
}

/* The NUMA scanner comes by as a task uses CPU time. */
static void be_scanned(char *memory)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
		memset(memory, 1, LARGE);
}

static void fork_and_wait(void)
{
	if (!fork())
		_exit(0);
	check(wait(NULL));
}

/* One page is too few for a batch. The file is in the working directory. */
static void sync_one_page(void)
{
	int file = open(".", O_TMPFILE | O_RDWR, 0600);
	char *page;

	check(ftruncate(file, PAGE));
	page = map_or_exit(PAGE, WRITABLE, MAP_SHARED, file);
	*page = 1;
	check(msync(page, PAGE, MS_SYNC) ?: close(file));
}

/* This clears the soft-dirty bits. */
static void clear_refs(void)
{
	int file = open("/proc/self/clear_refs", O_WRONLY);

	check(write(file, "4", 1));
	close(file);
}

/* glibc grows its heap for these, and shrinks it again. */
static void churn_heap(void)
{
	char *blocks[16];

	for (size_t i = 0; i < 16; i++) {
		blocks[i] = malloc(16 * PAGE);
		for (size_t at = 0; at < 16 * PAGE; at += PAGE)
			__atomic_store_n(blocks[i] + at, 1, __ATOMIC_SEQ_CST);
	}
	for (size_t i = 0; i < 16; i++)
		free(blocks[i]);
}

static void shoot(const char *cause, char *kept)
{
	char *page = map(PAGE, strcmp(cause, "shared") ? MAP_PRIVATE : MAP_SHARED);

	/* Writing to the zero page that a read has mapped is a copy-on-write. */
	if (!strcmp(cause, "copy-on-write") && __atomic_load_n(page, __ATOMIC_SEQ_CST))
		errx(1, "a new page is not empty");
	__atomic_store_n(page, 1, __ATOMIC_SEQ_CST);
	*kept = 1;

	if (!strcmp(cause, "munmap") || !strcmp(cause, "shared"))
		check(munmap(page, PAGE));
	else if (!strcmp(cause, "madvise"))
		check(madvise(kept, PAGE, MADV_DONTNEED));
	else if (!strcmp(cause, "large-purge"))
		check(madvise(touch_many(), OVER_BUDGET, MADV_DONTNEED));
	else if (!strcmp(cause, "closed-purge"))
		check(mprotect(page, PAGE, PROT_NONE) ?: madvise(page, PAGE, MADV_DONTNEED));
	else if (!strcmp(cause, "purge-and-close"))
		check(madvise(page, PAGE, MADV_DONTNEED) ?: mprotect(page, PAGE, PROT_NONE));
	else if (!strcmp(cause, "large-unmap"))
		check(munmap(touch_many(), OVER_BUDGET));
	else if (!strcmp(cause, "madv-free"))
		check(madvise(page, PAGE, MADV_FREE));
	else if (!strcmp(cause, "mprotect"))
		check(mprotect(page, PAGE, PROT_READ));
	else if (!strcmp(cause, "mremap"))
		check((long)mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
				   map(PAGE, MAP_PRIVATE)));
	else if (!strcmp(cause, "reclaim"))
		check(madvise(page, PAGE, MADV_PAGEOUT));
	else if (!strcmp(cause, "migrate"))
		check(syscall(SYS_move_pages, 0, 1, &page, &(int){ 1 }, &(int){ 0 }, MPOL_MF_MOVE));
	else if (!strcmp(cause, "malloc"))
		churn_heap();
	else if (!strcmp(cause, "fork"))
		fork_and_wait();
	else if (!strcmp(cause, "msync"))
		sync_one_page();
	else if (!strcmp(cause, "clear-refs"))
		clear_refs();
	else if (!strcmp(cause, "numa"))
		be_scanned(kept);
	else if (strcmp(cause, "copy-on-write"))
		errx(2, "unknown cause %s", cause);
}

static void *spin(void *unused)
{
	pin(1);
	for (;;)
		spinning = true;
	return unused;
}

int main(int argc, char **argv)
{
	char *kept = map(LARGE, MAP_PRIVATE);
	pthread_t spinner;

	if (argc < 3)
		errx(2, "usage: shoot CAUSE COUNT [NAME]");
	if (argc > 3)
		prctl(PR_SET_NAME, argv[3]);
	/* On 6.1 it would merge with the spinner's stack, and so could become part of a huge page. */
	madvise(kept, LARGE, MADV_NOHUGEPAGE);
	/* A call sends nothing while some other task has the spinner's CPU. */
	setpriority(PRIO_PROCESS, 0, -20);
	pin(0);
	if (pthread_create(&spinner, NULL, spin, NULL))
		errx(1, "cannot start a thread");
	while (!spinning)
		sched_yield();
	for (long count = atol(argv[2]); count > 0; count--)
		shoot(argv[1], kept);
	printf("%d\n", getpid());
	return 0;
}
