/* SPDX-License-Identifier: GPL-2.0 */
/* A pattern is the system calls of one kind of real program, reduced to a step that repeats. */
#ifndef PATTERNS_H
#define PATTERNS_H

#include <stdlib.h>

#include "../../../tests/c/program.h"

#define KIB		1024L
#define MIB		(1024 * KIB)
#define PAGE		(4 * KIB)
#define READ_WRITE	(PROT_READ | PROT_WRITE)
#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)

/**
 * struct run - one thread's progress through a pattern
 * @size: how much memory a step handles
 * @step: the number of this step. Step 0 also sets up, and is not measured
 * @memory: for the pattern
 * @other: likewise
 * @file: likewise
 */
struct run {
	long size, step;
	char *memory, *other;
	int file;
};

struct pattern {
	const char *name;
	void (*step)(struct run *run);
	long size;
};

/* Each list ends with an entry that has no name. */
extern const struct pattern purge_patterns[], mapping_patterns[], file_patterns[];

static inline char *map_private(long size, int protection)
{
	return map_or_exit(size, protection, ANONYMOUS | MAP_NORESERVE, -1);
}

static inline void expect(bool right)
{
	if (!right)
		errx(1, "memory has the wrong contents");
}

static inline long load(const char *page, int word)
{
	return __atomic_load_n((const long *)page + word, __ATOMIC_RELAXED);
}

/* A plain store. QEMU may emulate an ordered one with a load first, which would map the zero page. */
static inline void store(char *page, int word, long value)
{
	__atomic_store_n((long *)page + word, value, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Write to pages that must be zero. Reading first would add the shootdown of the zero page. */
static inline void fill_new(char *start, long size)
{
	for (char *page = start; page < start + size; page += PAGE) {
		store(page, 0, -1);
		expect(!load(page, 1));
		store(page, 1, -1);
	}
}

/* Write to pages that must hold what the last step wrote. */
static inline void fill_again(char *start, const struct run *run)
{
	for (char *page = start; page < start + run->size; page += PAGE) {
		store(page, 0, -1);
		expect(load(page, 1) == run->step);
		store(page, 1, run->step + 1);
	}
}

#endif /* PATTERNS_H */
