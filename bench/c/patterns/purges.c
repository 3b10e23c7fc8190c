// SPDX-License-Identifier: GPL-2.0
/* Patterns that give memory back and keep its mapping. */
#include <pthread.h>

#include "patterns.h"

#define HEAP		(64 * MIB)
#define WASM_PAGE	(64 * KIB)

static void purge(char *start, long size)
{
	must(madvise(start, size, MADV_DONTNEED), "madvise");
}

static void protect(char *start, long size, int protection)
{
	must(mprotect(start, size, protection), "mprotect");
}

/* An allocator that returns an extent at once, and needs it again for the next request. */
static void reuse(struct run *run)
{
	run->memory = run->memory ?: map_private(run->size, READ_WRITE);
	fill_new(run->memory, run->size);
	purge(run->memory, run->size);
}

/* JavaScriptCore purges a block of its heap, and keeps it out of core dumps until it is used again. */
static void purge_and_hide(struct run *run)
{
	char *block;

	if (!run->memory) {
		run->memory = map_private(64 * run->size, READ_WRITE);
		madvise(run->memory, 64 * run->size, MADV_NOHUGEPAGE);
	}
	block = run->memory + run->step % 32 * 2 * run->size;
	must(madvise(block, run->size, MADV_DODUMP), "madvise");
	fill_new(block, run->size);
	purge(block, run->size);
	must(madvise(block, run->size, MADV_DONTDUMP), "madvise");
}

/* A background scavenger, as Go has: what it returns stays unused for long. */
static void scavenge(struct run *run)
{
	char *extent;

	run->memory = run->memory ?: map_private(HEAP, READ_WRITE);
	extent = run->memory + run->step * run->size % (HEAP - HEAP % run->size);
	fill_new(extent, run->size);
	purge(extent, run->size);
}

/* jemalloc zeroes a large calloc() with a purge, padding included. Little of it is then used. */
static void zero_by_purging(struct run *run)
{
	const long small = 32 * KIB;

	run->memory = run->memory ?: map_private(run->size + PAGE, READ_WRITE);
	run->other = run->other ?: map_private(small + PAGE, READ_WRITE);
	purge(run->memory, run->size + PAGE);
	purge(run->other, small + PAGE);
	fill_new(run->memory, 4 * PAGE);
	fill_new(run->other, PAGE);
}

/* A pool of fiber stacks, as Ruby has. A fiber uses the top of its stack. */
static void free_lazily(struct run *run)
{
	run->memory = run->memory ?: map_private(run->size, READ_WRITE);
	for (int depth = 1; depth <= 2; depth++) {
		char *page = run->memory + run->size - depth * PAGE;

		store(page, 0, -1);
		expect(!load(page, 1) || load(page, 1) == run->step);
		store(page, 1, run->step + 1);
	}
	must(madvise(run->memory, run->size, MADV_FREE), "madvise");
}

static void *task(void *argument)
{
	const struct run *run = argument;
	char *frame = __builtin_alloca_with_align(run->size, 8 * sizeof(long));

	for (long offset = 0; offset < run->size; offset += PAGE)
		store(frame + offset, 0, run->step);
	for (long offset = 0; offset < run->size; offset += PAGE)
		expect(load(frame + offset, 0) == run->step);
	return NULL;
}

/* One thread for each task. glibc purges the stack of a thread that ends. */
static void thread_for_a_task(struct run *run)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, task, run))
		errx(2, "cannot start a thread");
	pthread_join(thread, NULL);
}

/* V8 takes away access to a heap page, and then purges it. */
static void close_then_purge(struct run *run)
{
	run->memory = run->memory ?: map_private(run->size, PROT_NONE);
	protect(run->memory, run->size, READ_WRITE);
	fill_new(run->memory, run->size);
	protect(run->memory, run->size, PROT_NONE);
	purge(run->memory, run->size);
}

/* Wasmtime's pool: an instance grows its memory by a page, and the slot is then reset. */
static void reset_slot(struct run *run)
{
	char *grown;

	if (!run->memory) {
		run->memory = map_private(HEAP, PROT_NONE);
		protect(run->memory, run->size, READ_WRITE);
	}
	grown = run->memory + run->size;
	protect(grown, WASM_PAGE, READ_WRITE);
	fill_new(run->memory, 2 * PAGE);
	fill_new(grown, PAGE);
	purge(run->memory, run->size + WASM_PAGE);
	protect(grown, WASM_PAGE, PROT_NONE);
}

const struct pattern purge_patterns[] = {
	{ "purge_small", reuse, 16 * KIB },
	{ "arena_trim", reuse, MIB },
	{ "purge_large", reuse, 8 * MIB },
	{ "purge_nodump", purge_and_hide, 16 * KIB },
	{ "purge_cold", scavenge, 64 * KIB },
	{ "calloc_purge", zero_by_purging, 256 * KIB },
	{ "lazy_free", free_lazily, 640 * KIB },
	{ "thread_exit", thread_for_a_task, 64 * KIB },
	{ "close_purge", close_then_purge, 16 * KIB },
	{ "wasm_pool", reset_slot, 64 * KIB },
	{}
};
