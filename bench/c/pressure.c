// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: pressure JOB AMOUNT
 *
 * Make the kernel take pages away from a process that has a second thread
 * running on CPU 1, and print how many nanoseconds that took.
 *
 *   swap     write AMOUNT MiB twice; run it in a smaller cgroup
 *   evict    read AMOUNT random pages of the file on standard input; likewise
 *   pageout  read AMOUNT MiB of that file, and ask for them to be paged out
 *   compact  leave holes in AMOUNT MiB, and have the kernel compact memory
 *   merge    fill AMOUNT MiB with equal pages, and wait for KSM
 *   merge_vm the same, in a process that hosts a virtual machine
 *   numa     use many small mappings from both CPUs for AMOUNT seconds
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
#include <time.h>
#include <unistd.h>

#include "../../tests/c/program.h"

#define PAGE		4096UL
#define MAPPINGS	2000
#define MAPPING_PAGES	4

static atomic_long sink;
static atomic_bool sibling_runs;
static char *mappings[MAPPINGS];
static double started;

static char *map(size_t size, int protection, int flags, int file)
{
	char *memory = mmap(NULL, size, protection, flags, file, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static char *map_anonymous(size_t size)
{
	return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void touch(char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		memory[offset] = 1;
}

static void use_mappings(int first)
{
	for (int i = first; i < MAPPINGS; i += 2)
		touch(mappings[i], MAPPING_PAGES * PAGE);
}

static void *run_sibling(void *unused)
{
	pin(1);
	for (sibling_runs = true;; sink++)
		if (mappings[0])
			use_mappings(1);
	return unused;
}

static void start(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run_sibling, NULL))
		errx(1, "cannot start a thread");
	while (!sibling_runs)
		usleep(1000);
	started = now();
}

static void swap(long mib)
{
	char *memory = map_anonymous(mib << 20);

	start();
	touch(memory, mib << 20);
	touch(memory, mib << 20);
}

static void evict(long reads)
{
	size_t size = lseek(STDIN_FILENO, 0, SEEK_END);
	char *memory = map(size, PROT_READ, MAP_SHARED, STDIN_FILENO);

	madvise(memory, size, MADV_RANDOM);
	start();
	while (reads--)
		sink += memory[random() % size];
}

static void pageout(long mib)
{
	char *memory = map(mib << 20, PROT_READ, MAP_SHARED, STDIN_FILENO);

	start();
	for (long offset = 0; offset < mib << 20; offset += PAGE)
		sink += memory[offset];
	/* latr parks no page that is young. */
	must(madvise(memory, mib << 20, MADV_COLD), "MADV_COLD");
	must(madvise(memory, mib << 20, MADV_PAGEOUT), "MADV_PAGEOUT");
}

static void compact(long mib)
{
	char *kept = map_anonymous(mib << 19), *freed = map_anonymous(mib << 19);

	for (long offset = 0; offset < mib << 19; offset += PAGE) {
		kept[offset] = 1;
		freed[offset] = 1;
	}
	munmap(freed, mib << 19);
	start();
	if (write(open("/proc/sys/vm/compact_memory", O_WRONLY), "1", 1) != 1)
		err(1, "compact_memory");
}

static long pages_merged(void)
{
	int file = open("/sys/kernel/mm/ksm/pages_sharing", O_RDONLY);
	char text[32] = "";

	if (read(file, text, sizeof(text) - 1) <= 0)
		err(1, "pages_sharing");
	close(file);
	return atol(text);
}

static void merge(long mib)
{
	char *memory = map_anonymous(mib << 20);

	touch(memory, mib << 20);
	start();
	if (madvise(memory, mib << 20, MADV_MERGEABLE))
		err(1, "MADV_MERGEABLE");
	/* One page in 256 stays, to be shared. */
	while (pages_merged() < mib * 254)
		usleep(20000);
}

static void merge_vm(long mib)
{
	create_vm();
	merge(mib);
}

/* Every page starts on the first node, so the sibling's half has to move. */
static void numa(long seconds)
{
	for (int i = 0; i < MAPPINGS; i++) {
		mappings[i] = map_anonymous((MAPPING_PAGES + 1) * PAGE);
		mprotect(mappings[i] + MAPPING_PAGES * PAGE, PAGE, PROT_NONE);
		touch(mappings[i], MAPPING_PAGES * PAGE);
	}
	start();
	while (now() - started < seconds * 1e9)
		use_mappings(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long amount);
	} jobs[] = {
		{ "swap", swap }, { "evict", evict }, { "pageout", pageout }, { "compact", compact },
		{ "merge", merge }, { "merge_vm", merge_vm }, { "numa", numa }, {}
	};

	pin(0);
	for (int i = 0; argc == 3 && jobs[i].name; i++) {
		if (!strcmp(argv[1], jobs[i].name)) {
			jobs[i].run(atol(argv[2]));
			printf("ns=%.0f\n", now() - started);
			return 0;
		}
	}
	errx(2, "usage: pressure swap|evict|pageout|compact|merge|merge_vm|numa AMOUNT");
}
