// SPDX-License-Identifier: GPL-2.0
/*
 * What a purge costs on this machine's own CPUs, by the kernel's way and by
 * latr's. It needs no module: it does latr's clearing and scanning itself, on
 * memory that is not in the cache. Prints one line for each size, in microseconds.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "../../tests/c/program.h"

#define PAGE	4096
#define POOL	(256L << 20)

static char *pool;

static void *spin(void *unused)
{
	for (;;)
		atomic_signal_fence(memory_order_seq_cst);
	return unused;
}

static void write_pages(char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		memory[offset] = 1;
}

static void purge(char *memory, size_t size)
{
	if (madvise(memory, size, MADV_DONTNEED))
		err(1, "madvise");
}

static void clear(char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		explicit_bzero(memory + offset, PAGE);
}

/* A release reads each page before its flush, and again after it. */
static void scan(char *memory, size_t size)
{
	for (int pass = 0; pass < 2; pass++) {
		for (long *at = (long *)memory; at < (long *)(memory + size); at += 8)
			if (at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7])
				errx(1, "a cleared page is not clear");
		atomic_signal_fence(memory_order_seq_cst);
	}
}

static double cost(void (*step)(char *, size_t), size_t size)
{
	double start = now();

	for (char *memory = pool; memory < pool + POOL; memory += size)
		step(memory, size);
	return (now() - start) / 1e3 * size / POOL;
}

int main(void)
{
	pthread_t sibling;

	pool = mmap(NULL, POOL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pool == MAP_FAILED || pthread_create(&sibling, NULL, spin, NULL))
		err(1, "cannot start");
	madvise(pool, POOL, MADV_NOHUGEPAGE);
	write_pages(pool, POOL);

	for (size_t size = 4 * PAGE; size <= 256 * PAGE; size *= 2) {
		printf("kib=%zu", size / 1024);
		printf(" clear=%.2f", cost(clear, size));
		printf(" scan=%.2f", cost(scan, size));
		printf(" purge=%.2f", cost(purge, size));
		printf(" refault=%.2f\n", cost(write_pages, size));
	}
	return 0;
}
