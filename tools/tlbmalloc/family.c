// SPDX-License-Identifier: GPL-2.0
/*
 * The functions that the program calls in place of glibc's. The rest of the
 * malloc family, such as reallocarray(), strdup() and C++'s operator new, calls these.
 *
 * glibc 2.43 serves a small malloc() and free() in about 60 instructions, so the
 * usual path here must be a test and a jump. An allocation subtracts its size
 * from a thread-local countdown, and goes to sample.c when that runs out. free()
 * goes there only for a large block. The slow paths are functions of their own,
 * so that the usual ones need no stack frame.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tlbmalloc.h"

#define SLOW_PATH __attribute__((noinline, cold))

/* A smaller block is mostly resident from the start, as glibc writes the headers around it. */
#define LARGE_BLOCK (8 * KIB)

/* False only for a call that dlsym() makes while resolve() runs. It copes with a failure. */
static bool resolved(void)
{
	return mode != UNRESOLVED || resolve();
}

/* The countdown starts at 0, so a thread's first allocation is a sample. */
static inline bool sample_due(size_t size)
{
	bool due;

	/* The compiler would load, compare, subtract and store. */
	asm("sub %2, %0" : "+m"(until_sample), "=@ccbe"(due) : "r"(size));
	return due;
}

/* Evaluate @call, which allocates @size bytes, as a sample. */
#define SAMPLED(call, size) ({				\
	bool on = sample_begin();			\
	void *got = resolved() ? (call) : NULL;		\
							\
	if (on && sample_retry(got, size))		\
		got = (call);				\
	if (on)						\
		sample_end(got, size);			\
	got;						\
})

static SLOW_PATH void *slow_malloc(size_t size)
{
	return SAMPLED(next.malloc(size), size);
}

EXPORT void *malloc(size_t size)
{
	return sample_due(size) ? slow_malloc(size) : next.malloc(size);
}

static SLOW_PATH void *slow_calloc(size_t members, size_t size)
{
	size_t bytes;

	if (!sample_begin() || __builtin_mul_overflow(members, size, &bytes))
		return resolved() ? next.calloc(members, size) : NULL;
	return sample_calloc(bytes);
}

EXPORT void *calloc(size_t members, size_t size)
{
	return sample_due(members * size) ? slow_calloc(members, size) : next.calloc(members, size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	if (sample_due(size))
		return SAMPLED(next.memalign(alignment, size), size);
	return next.memalign(alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	if (sample_due(size))
		return SAMPLED(next.aligned_alloc(alignment, size), size);
	return next.aligned_alloc(alignment, size);
}

static SLOW_PATH int slow_posix_memalign(void **result, size_t alignment, size_t size)
{
	int error = ENOMEM;

	SAMPLED((error = next.posix_memalign(result, alignment, size), error ? NULL : *result),
		size);
	return error;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
	if (sample_due(size))
		return slow_posix_memalign(result, alignment, size);
	return next.posix_memalign(result, alignment, size);
}

EXPORT void *valloc(size_t size)
{
	return sample_due(size | PAGE) ? SAMPLED(next.valloc(size), size) : next.valloc(size);
}

EXPORT void *pvalloc(size_t size)
{
	return sample_due(size | PAGE) ? SAMPLED(next.pvalloc(size), size) : next.pvalloc(size);
}

static SLOW_PATH void *slow_realloc(void *block, size_t size)
{
	if (!block)
		return SAMPLED(next.realloc(NULL, size), size);
	/* Only what the block gains is new. */
	if (mode == ON)
		until_sample += lesser(chunk_size(block), size);
	if (!sample_begin())
		return resolved() ? next.realloc(block, size) : NULL;
	if (!size)
		sample_free(block);
	block = next.realloc(block, size);
	sample_end(block, size);
	return block;
}

EXPORT void *realloc(void *block, size_t size)
{
	return !size || sample_due(size) ? slow_realloc(block, size) : next.realloc(block, size);
}

static SLOW_PATH void slow_free(void *block)
{
	sample_free(block);
	next.free(block);
}

EXPORT void free(void *block)
{
	if ((uintptr_t)block > headers_above && header_of(block) & (-LARGE_BLOCK | CHUNK_MAPPED))
		slow_free(block);
	else
		next.free(block);
}

/* glibc's leaves the tops of threads' arenas alone, as free() would have trimmed them. */
EXPORT int malloc_trim(size_t pad)
{
	int released;

	if (!resolved())
		return 0;
	released = next.malloc_trim(pad);
	if (mode == ON) {
		threads_notice_fork();
		released |= policy_release_now(pad);
	}
	return released;
}

EXPORT int mallopt(int parameter, int value)
{
	setup();
	if (mode == ON && (parameter == M_TRIM_THRESHOLD || parameter == M_TOP_PAD ||
			   parameter == M_MMAP_THRESHOLD || parameter == M_MMAP_MAX)) {
		threads_notice_fork();
		if (policy_step_aside())
			say_why_aside("the program sets malloc's thresholds with mallopt()");
	}
	return next.mallopt(parameter, value);
}

/*
 * Memory that the program maps by itself must not come on top of what we hold.
 * A signal handler may call this while its thread has an arena locked, so the
 * timer thread does the releasing. Other allocators call it before resolve().
 */
EXPORT void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
	if (mode == UNRESOLVED)
		return (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);
	if (protection & PROT_WRITE && policy_mapping_needs_review(length))
		timer_review(length);
	return next.mmap(address, length, protection, flags, file, offset);
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int file,
		    off64_t offset) __attribute__((alias("mmap")));
