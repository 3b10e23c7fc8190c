// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: mixes FILE PAGES MILLISECONDS ROLES
 *
 * The thread mixes of the FPR paper. ROLES has a letter for each CPU's thread:
 *   i  maps a random one of FILE's first PAGES pages with MAP_FPR, reads it and unmaps it
 *   c  computes in registers
 *   m  does both in turn
 *   s  only spins, which under QEMU's -icount gives its turn away
 *
 * Prints the time taken, and how often each job was done. Tracing is on for
 * exactly that time.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../tools/fpr/fpr.h"
#include "../../tests/c/program.h"

#define PAGE		4096
#define COMPUTE_STEPS	10000

enum phase { WARMING, MEASURING, DONE };

static const char *roles;
static int file, tracing;
static long pages;
static _Atomic enum phase phase;
static atomic_long all_reads, all_computations;

/* Each page starts with its own number. */
static void fill_file(const char *path)
{
	long page[PAGE / sizeof(long)] = {};

	file = open(path, O_CREAT | O_RDWR, 0600);
	if (file < 0)
		err(1, "%s", path);
	for (*page = lseek(file, 0, SEEK_END) / PAGE; *page < pages; ++*page)
		if (write(file, page, PAGE) != PAGE)
			err(1, "%s", path);
	fsync(file);
	/* latr leaves a shared mapping to the kernel if its descriptor can write. */
	close(file);
	file = must(open(path, O_RDONLY), path);
}

static void read_page(long number)
{
	long *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_FPR, file, number * PAGE);

	if (page == MAP_FAILED)
		err(1, "mmap");
	if (*page != number)
		errx(1, "page %ld reads as page %ld", number, *page);
	munmap(page, PAGE);
}

static void *work(void *argument)
{
	long cpu = (long)argument, reads = 0, computations = 0;
	unsigned int seed = cpu;
	enum phase seen;

	pin(cpu);
	while ((seen = phase) != DONE) {
		if (roles[cpu] == 's') {
			__builtin_ia32_pause();
			continue;
		}
		if (roles[cpu] != 'c') {
			read_page(rand_r(&seed) % pages);
			reads += seen == MEASURING;
		}
		if (roles[cpu] != 'i') {
			for (long step = 0; step < COMPUTE_STEPS; step++)
				asm("" : "+r" (step) : : "memory");
			computations += seen == MEASURING;
		}
	}
	all_reads += reads;
	all_computations += computations;
	return NULL;
}

/* Returns the time, in nanoseconds. */
static double enter(enum phase next)
{
	if (write(tracing, next == MEASURING ? "1" : "0", 1) != 1)
		err(1, "tracing_on");
	phase = next;
	return now();
}

int main(int argc, char **argv)
{
	static pthread_t threads[CPU_SETSIZE];
	double start, end;
	long cpus;

	if (argc != 5 || atol(argv[2]) < 1 || atol(argv[3]) < 1 ||
	    argv[4][strspn(argv[4], "icms")] || strlen(argv[4]) > CPU_SETSIZE)
		errx(2, "usage: mixes FILE PAGES MILLISECONDS ROLES");
	pages = atol(argv[2]);
	roles = argv[4];
	cpus = strlen(roles);
	tracing = open("/sys/kernel/tracing/tracing_on", O_WRONLY);
	fill_file(argv[1]);

	enter(WARMING);
	for (long cpu = 0; cpu < cpus; cpu++)
		if (pthread_create(&threads[cpu], NULL, work, (void *)cpu))
			errx(1, "cannot start a thread");
	usleep(200000);
	start = enter(MEASURING);
	usleep(atol(argv[3]) * 1000);
	end = enter(DONE);
	for (long cpu = 0; cpu < cpus; cpu++)
		pthread_join(threads[cpu], NULL);
	printf("ns=%.0f reads=%ld computations=%ld\n", end - start, (long)all_reads,
	       (long)all_computations);
	return 0;
}
