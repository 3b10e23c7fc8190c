// SPDX-License-Identifier: GPL-2.0
/* Patterns that make, change and remove anonymous mappings. */
#include <stdint.h>
#include <unistd.h>

#include "patterns.h"

#define HEAP (64 * MIB)

static void unmap(char *start, long size)
{
	if (size)
		must(munmap(start, size), "munmap");
}

static char *open_up(char *start, long size)
{
	must(mprotect(start, size, READ_WRITE), "mprotect");
	return start;
}

/* malloc() extends the main heap for one message, and trims it afterwards. */
static void move_break(struct run *run)
{
	if (!run->step)
		sbrk(PAGE - (uintptr_t)sbrk(0) % PAGE);
	fill_new((char *)must((long)sbrk(run->size), "sbrk"), run->size);
	must((long)sbrk(-run->size), "sbrk");
}

/* A buffer that is too large for the heap, or a chunk of CPython's frames. */
static void own_mapping(struct run *run)
{
	char *buffer = map_private(run->size, READ_WRITE);

	fill_new(buffer, run->size);
	unmap(buffer, run->size);
}

static void own_mapping_now_and_then(struct run *run)
{
	own_mapping(run);
	usleep(100000);
}

/* A buffer that is sized for the worst case, and hardly used. */
static void mostly_unused(struct run *run)
{
	char *buffer = map_private(run->size, READ_WRITE);

	fill_new(buffer, PAGE);
	unmap(buffer, run->size);
}

/* A large NumPy array, for which it asks for huge pages. */
static void array(struct run *run)
{
	char *data = map_private(run->size, READ_WRITE);

	madvise(data, run->size, MADV_HUGEPAGE);
	fill_new(data, run->size);
	unmap(data, run->size);
}

/* A coroutine's stack: reserved whole, with only its top accessible. */
static void coroutine(struct run *run)
{
	char *stack = map_private(run->size, PROT_NONE);

	madvise(stack, run->size, MADV_NOHUGEPAGE);
	fill_new(open_up(stack + run->size - 64 * KIB, 64 * KIB) + 56 * KIB, 2 * PAGE);
	unmap(stack, run->size);
}

/* V8 reserves twice a heap page at a random address, and trims that to an aligned one. */
static void aligned(struct run *run)
{
	long reserved = 2 * run->size - PAGE, before;
	char *hint = (char *)((1L << 41) + (random() << 20) % (1L << 44));
	char *start = (char *)must((long)mmap(hint, reserved, PROT_NONE, ANONYMOUS | MAP_NORESERVE,
					      -1, 0), "mmap");

	before = -(uintptr_t)start % run->size;
	unmap(start, before);
	unmap(start + before + run->size, reserved - before - run->size);
	fill_new(open_up(start + before, run->size), run->size);
	unmap(start + before, run->size);
}

/* A WebAssembly instance that reserves its own address space. */
static void instance(struct run *run)
{
	char *space = map_private(run->size, PROT_NONE);

	fill_new(open_up(space, 64 * KIB), PAGE);
	unmap(space, run->size);
}

/* The next @size bytes of a heap that is replaced when it has been used up. */
static char *advance(struct run *run, long size)
{
	long offset = run->step % (HEAP / size) * size;

	if (!offset) {
		unmap(run->memory, run->memory ? HEAP : 0);
		run->memory = map_private(HEAP, READ_WRITE);
	}
	return run->memory + offset;
}

/* Go checks a new object for nil by reading it, just before it writes there. */
static void read_then_write(struct run *run)
{
	char *object = advance(run, run->size);

	expect(!load(object, 0));
	store(object, 0, 1);
}

/* A sparse table: fifty lookups find nothing, and then one entry is set. */
static void mostly_read(struct run *run)
{
	char *table = advance(run, 50 * run->size);

	for (int entry = 0; entry < 50; entry++)
		expect(!load(table + entry * run->size, 0));
	store(table, 0, 1);
}

/* A JIT whose code is never writable and executable at once. */
static void patch_code(struct run *run)
{
	run->memory = run->memory ?: map_private(run->size, PROT_NONE);
	fill_again(open_up(run->memory, run->size), run);
	must(mprotect(run->memory, run->size, PROT_READ | PROT_EXEC), "mprotect");
}

static void map_over(struct run *run, int protection, int flags)
{
	must((long)mmap(run->memory, run->size, protection, ANONYMOUS | MAP_FIXED | flags, -1, 0), "mmap");
}

/* The JVM commits and uncommits a region by mapping over it. */
static void uncommit(struct run *run)
{
	run->memory = run->memory ?: map_private(run->size, PROT_NONE);
	map_over(run, READ_WRITE, 0);
	fill_new(run->memory, run->size);
	map_over(run, PROT_NONE, MAP_NORESERVE);
}

/* Lookups all over a table that is too large for the TLB. Each page is the zero page, so no cache misses. */
static void roam(struct run *run)
{
	long found = 0;

	if (!run->memory) {
		run->memory = map_private(run->size, PROT_READ);
		madvise(run->memory, run->size, MADV_NOHUGEPAGE);
	}
	/* Each address depends on the last load, so that no two walks overlap. */
	for (long page = 0; page < run->size / PAGE; page++)
		found = load(run->memory + (page * 4099 + found) % (run->size / PAGE) * PAGE, 0);
	expect(!found);
}

/* 20 ms of work on 256 mappings, for AutoNUMA to scan. */
static void compute(struct run *run)
{
	struct run part = { .size = run->size / 256, .step = run->step };
	double end = now() + 20e6;

	run->memory = run->memory ?: map_private(256 * (part.size + PAGE), PROT_NONE);
	for (int i = 0; i < 256; i++) {
		char *start = run->memory + i * (part.size + PAGE);

		fill_again(run->step ? start : open_up(start, part.size), &part);
	}
	while (now() < end)
		__builtin_ia32_pause();
}

const struct pattern mapping_patterns[] = {
	{ "brk_trim", move_break, MIB },
	{ "frame_chunk", own_mapping, 16 * KIB },
	{ "unmap_medium", own_mapping, MIB },
	{ "unmap_large", own_mapping, 64 * MIB },
	{ "slow_unmap", own_mapping_now_and_then, PAGE },
	{ "sparse_map", mostly_unused, 128 * MIB },
	{ "huge_array", array, 16 * MIB },
	{ "fiber_stack", coroutine, 8 * MIB },
	{ "aligned_page", aligned, 256 * KIB },
	{ "wasm_map", instance, 64 * MIB },
	{ "zero_page_cow", read_then_write, 8 * KIB },
	{ "sparse_writes", mostly_read, PAGE },
	{ "jit_protect", patch_code, PAGE },
	{ "decommit", uncommit, MIB },
	{ "large_table", roam, 32 * MIB },
	{ "numa_scan", compute, 64 * MIB },
	{}
};
