/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the library knows about glibc's malloc. It reads the two headers below,
 * and never writes to them. trial.c checks all this on a glibc that is new to us.
 *
 *   arena    a pool of blocks with its own lock. Each thread uses one.
 *   heap     a mapping of HEAP_SIZE, aligned to that. The main arena lies at the
 *            program's break, and every other is a chain of heaps.
 *   top      the free space at the end of an arena, which is all that free() gives back
 *   chunk    a block together with its header
 *
 * free() cuts a top that exceeds the trim threshold down to the pad, and unmaps
 * an empty heap whatever that threshold. A request that the arena has no room
 * for gets a mapping of its own if it reaches the mmap threshold.
 */
#ifndef GLIBC_H
#define GLIBC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)

#define HEAP_SIZE (64 * MIB)
/* glibc's first value for its pad and both thresholds, and its last for the mmap threshold. */
#define STOCK_THRESHOLD (128 * KIB)
#define MMAP_THRESHOLD_MAX (HEAP_SIZE / 2)

/* The word before a block is the size of its chunk, with flags in the low bits. */
#define CHUNK_MAPPED 2UL
#define CHUNK_IN_HEAP 4UL
#define CHUNK_FLAGS 7UL

/* The start of a heap. In an arena's first heap, the arena's own structure follows. */
struct heap {
	void *arena;
	struct heap *previous;
	size_t size;		/* up to the end of the top */
	size_t writable;	/* trimming lowers the size, but not this */
};

static inline size_t header_of(const void *block)
{
	return *(const size_t *)((uintptr_t)block - sizeof(size_t));
}

static inline size_t chunk_size(const void *block)
{
	return header_of(block) & ~CHUNK_FLAGS;
}

static inline bool is_mapped(const void *block)
{
	return header_of(block) & CHUNK_MAPPED;
}

static inline struct heap *heap_at(const void *address)
{
	return (struct heap *)((uintptr_t)address & -HEAP_SIZE);
}

/* NULL for a block that is mapped, or in the main arena. */
static inline struct heap *heap_of(const void *block)
{
	return header_of(block) & CHUNK_IN_HEAP ? heap_at(block) : NULL;
}

/* Names a block's arena. */
static inline struct heap *first_heap_of(const void *block)
{
	struct heap *heap = heap_of(block);

	return heap ? heap_at(heap->arena) : NULL;
}

#endif
