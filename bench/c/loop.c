// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: loop [-i] OPERATION COMPANY COUNT [PAGES]
 *
 * Repeat an operation on the first CPU of the affinity mask, and print its cost
 * in nanoseconds and in IPIs, what latr holds at the end, and how long that
 * takes to go. PAGES is the size of an anonymous mapping or of a purge.
 *
 * -i is for QEMU's -icount, where a nanosecond is an instruction of any vCPU.
 * Spinners then give up their turn at once, and the median call is printed too.
 *
 * COMPANY says what each other CPU of the mask does meanwhile:
 *   threads    runs a spinning thread of this process
 *   processes  runs another spinning process, so that nothing needs a shootdown
 *   everyone   runs a thread that repeats the operation too
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "../../tests/c/program.h"

#define PAGE		4096
#define LARGE		(64 * PAGE)
#define FILE_SIZE	10240

static void (*operation)(void);
static pthread_barrier_t barrier;
static long count;
static size_t map_size = PAGE, purge_size = 4 * PAGE;
static cpu_set_t cpus;
/* So that the address space has the same mappings in any company. */
static _Alignas(PAGE) char stacks[CPU_SETSIZE][16 * PAGE];
static atomic_bool *give_way;
static unsigned int *costs;
static int file;

static char *map(size_t size, int protection, int flags, int fd)
{
	char *memory = mmap(NULL, size, protection, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void unmap_anonymous(void)
{
	char *memory = map(map_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (size_t offset = 0; offset < map_size; offset += PAGE)
		memory[offset] = 1;
	munmap(memory, map_size);
}

static void unmap_large(void)
{
	munmap(map(LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1),
	       LARGE);
}

static void unmap_untouched(void)
{
	munmap(map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), PAGE);
}

static void write_and_purge(char *memory)
{
	for (size_t offset = 0; offset < purge_size; offset += PAGE)
		memory[offset] = 1;
	if (madvise(memory, purge_size, MADV_DONTNEED))
		err(1, "madvise");
}

static void purge_and_reuse(void)
{
	static __thread char *memory;

	memory = memory ?: map(purge_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	write_and_purge(memory);
}

static void purge_and_move_on(void)
{
	static __thread char *memory;

	if (!memory) {
		memory = map(2 * count * purge_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
		madvise(memory, 2 * count * purge_size, MADV_NOHUGEPAGE);
	}
	write_and_purge(memory);
	memory += purge_size;
}

static void unmap_file(void)
{
	char *memory = map(FILE_SIZE, PROT_READ, MAP_SHARED, file);

	for (int offset = 0; offset < FILE_SIZE; offset += PAGE)
		if (memory[offset] != 'x')
			errx(1, "the file reads wrong");
	munmap(memory, FILE_SIZE);
}

static void run_command(void)
{
	if (!getenv("COMMAND") || system(getenv("COMMAND")))
		errx(1, "the command in $COMMAND failed");
}

static void repeat(long times)
{
	while (times--)
		operation();
}

static int by_size(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void repeat_and_count(void)
{
	for (long call = 0; call < count; call++) {
		unsigned int start = __rdtsc();

		operation();
		costs[call] = __rdtsc() - start;
	}
}

static long next_cpu(long cpu)
{
	while (++cpu < CPU_SETSIZE && !CPU_ISSET(cpu, &cpus))
		;
	return cpu;
}

static void *spin(void *cpu)
{
	pin((long)cpu);
	for (;;)
		if (atomic_load_explicit(give_way, memory_order_relaxed))
			_mm_pause();
	return NULL;
}

static void *take_part(void *cpu)
{
	pin((long)cpu);
	pthread_barrier_wait(&barrier);
	repeat(count);
	pthread_barrier_wait(&barrier);
	return spin(cpu);
}

static void start_process(void *(*body)(void *), long cpu)
{
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	body((void *)cpu);
	_exit(0);
}

/* Returns the number of threads that repeat the operation. */
static long start_company(const char *company)
{
	long workers = strcmp(company, "everyone") ? 1 : CPU_COUNT(&cpus);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_barrier_init(&barrier, NULL, workers);
	for (long cpu = next_cpu(next_cpu(-1)); cpu < CPU_SETSIZE; cpu = next_cpu(cpu)) {
		pthread_attr_setstack(&attributes, stacks[cpu], sizeof(stacks[cpu]));
		if (!strcmp(company, "processes"))
			start_process(spin, cpu);
		else if (!strcmp(company, "threads") || workers > 1)
			pthread_create(&thread, &attributes, workers > 1 ? take_part : spin,
				       (void *)cpu);
		else
			errx(2, "unknown company %s", company);
	}
	usleep(50000);
	return workers;
}

static void prepare(const char *name)
{
	static char text[FILE_SIZE];

	if (!strcmp(name, "anonymous")) {
		operation = unmap_anonymous;
	} else if (!strcmp(name, "large")) {
		operation = unmap_large;
	} else if (!strcmp(name, "untouched")) {
		operation = unmap_untouched;
	} else if (!strcmp(name, "purge")) {
		operation = purge_and_reuse;
	} else if (!strcmp(name, "abandon")) {
		operation = purge_and_move_on;
	} else if (!strcmp(name, "file")) {
		operation = unmap_file;
		memset(text, 'x', sizeof(text));
		file = creat("/tmp/loop", 0600);
		if (write(file, text, sizeof(text)) != sizeof(text) || close(file))
			err(1, "/tmp/loop");
		file = open("/tmp/loop", O_RDONLY);
	} else if (!strcmp(name, "command")) {
		operation = run_command;
	} else {
		errx(2, "unknown operation %s", name);
	}
}

/* The function-call and TLB rows of /proc/interrupts. A shootdown shows in both. */
static void read_interrupts(long *calls, long *flushes)
{
	FILE *interrupts = fopen("/proc/interrupts", "r");
	char row[8];
	long number;

	*calls = 0;
	*flushes = 0;
	while (fscanf(interrupts, "%7s", row) == 1) {
		long *sum = !strcmp(row, "CAL:") ? calls : !strcmp(row, "TLB:") ? flushes : NULL;

		while (sum && fscanf(interrupts, "%ld", &number) == 1)
			*sum += number;
	}
	fclose(interrupts);
}

/* Zero, if latr is not loaded. */
static long read_gauge(const char *path)
{
	FILE *stat = fopen(path, "r");
	long bytes = 0;

	if (stat && (fscanf(stat, "%ld", &bytes) != 1 || fclose(stat)))
		err(1, "%s", path);
	return bytes;
}

static long held_bytes(void)
{
	return read_gauge("/sys/kernel/latr/stats/held_bytes") +
	       read_gauge("/sys/kernel/latr/stats/retained_bytes");
}

int main(int argc, char **argv)
{
	long calls[2], flushes[2], later_calls, later_flushes;
	double total, start, end;
	bool counting = argc > 1 && !strcmp(argv[1], "-i");
	long held;

	argc -= counting;
	argv += counting;
	if (argc < 4 || argc > 5 || atol(argv[3]) < 1 || (argc == 5 && atol(argv[4]) < 1))
		errx(2, "usage: loop [-i] OPERATION COMPANY COUNT [PAGES]");
	if (argc == 5) {
		map_size = atol(argv[4]) * PAGE;
		purge_size = map_size;
	}
	count = atol(argv[3]);
	give_way = (void *)map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	if (counting)
		costs = (void *)map(count * sizeof(*costs), PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_getaffinity");
	pin(next_cpu(-1));
	prepare(argv[1]);
	total = count * start_company(argv[2]);
	*give_way = counting;
	repeat(count / 10 + 1);

	read_interrupts(&calls[0], &flushes[0]);
	start = now();
	pthread_barrier_wait(&barrier);
	if (counting)
		repeat_and_count();
	else
		repeat(count);
	pthread_barrier_wait(&barrier);
	end = now();
	*give_way = false;
	held = held_bytes();
	read_interrupts(&calls[1], &flushes[1]);

	while (held_bytes())
		usleep(1000);
	/* The release is part of the cost. Other IPIs would go on with the waiting. */
	read_interrupts(&later_calls, &later_flushes);
	calls[1] += later_flushes - flushes[1];
	flushes[1] = later_flushes;

	printf("ns=%.1f ipis=%.5f shootdowns=%.5f held_kib=%ld release_ms=%.1f",
	       (end - start) / total, (calls[1] - calls[0]) / total,
	       (flushes[1] - flushes[0]) / total, held / 1024, (now() - end) / 1e6);
	if (counting) {
		qsort(costs, count, sizeof(*costs), by_size);
		printf(" median=%u", costs[count / 2]);
	}
	putchar('\n');
	return 0;
}
