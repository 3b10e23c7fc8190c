// SPDX-License-Identifier: GPL-2.0
/*
 * The malloc family. The rest of it, such as reallocarray(), strdup() and
 * C++'s operator new, calls these functions.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "tlbmalloc.h"

/* False only for a call that dlsym() makes while resolve() runs. It copes with a failure. */
static inline bool resolved(void)
{
	return mode != UNRESOLVED || resolve();
}

static inline void count_in_heap(unsigned int index, long bytes)
{
	long sum = thread_tally.pending[index] + bytes;

	if (sum > thread_tally.batch || sum < -thread_tally.batch) {
		thread_tally.pending[index] = 0;
		tally_hand_in(index, sum);
	} else {
		thread_tally.pending[index] = sum;
	}
}

/* Count a whole block: its usable size, negated if it goes. */
static inline void count(unsigned int index, long usable)
{
	if (is_mapped(usable))
		tally_mapped(usable);
	else
		count_in_heap(index, usable);
}

/* Whether to count the allocation that follows. The anchor goes first, to lie below it. */
static inline bool counting(void)
{
	if (mode != COUNTING)
		return false;
	if (anchored_epoch != GET(hold_epoch))
		policy_anchor();
	return true;
}

static inline void *counted(void *block)
{
	if (block)
		count(tally_of(block), next.malloc_usable_size(block));
	return block;
}

#define ALLOCATE(call) (counting() ? counted(next.call) : resolved() ? next.call : NULL)

EXPORT void *malloc(size_t size)
{
	return ALLOCATE(malloc(size));
}

EXPORT void *calloc(size_t members, size_t size)
{
	return ALLOCATE(calloc(members, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(memalign(alignment, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(aligned_alloc(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(pvalloc(size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error;

	if (!counting())
		return resolved() ? next.posix_memalign(block, alignment, size) : ENOMEM;
	error = next.posix_memalign(block, alignment, size);
	if (!error)
		counted(*block);
	return error;
}

EXPORT void *realloc(void *block, size_t size)
{
	unsigned int index = tally_of(block);
	long before, after;
	void *moved;

	if (!block || !counting())
		return ALLOCATE(realloc(block, size));

	before = next.malloc_usable_size(block);
	moved = next.realloc(block, size);
	if (!moved) {
		if (!size)
			count(index, -before);
		return NULL;
	}
	after = next.malloc_usable_size(moved);
	if (is_mapped(before) && is_mapped(after)) {
		tally_mapped(after - before);
	} else if (!is_mapped(before) && !is_mapped(after) && tally_of(moved) == index) {
		count_in_heap(index, after - before);
	} else {
		count(index, -before);
		count(tally_of(moved), after);
	}
	return moved;
}

EXPORT void free(void *block)
{
	enum mode now = mode;
	long usable;

	if (!block)
		return;
	if (now >= WATCHING) {
		usable = next.malloc_usable_size(block);
		if (is_mapped(usable))
			policy_unmapped(usable);
		if (now == COUNTING)
			count(tally_of(block), -usable);
	} else if (!resolved()) {
		return;
	}
	next.free(block);
}

/* glibc's leaves the tops of threads' arenas alone, as free() would have trimmed them. */
EXPORT int malloc_trim(size_t pad)
{
	bool released = false;

	if (!resolved())
		return 0;
	if (mode == COUNTING) {
		threads_notice_fork();
		released = policy_release_now(pad);
	}
	return next.malloc_trim(pad) || released;
}

EXPORT int mallopt(int parameter, int value)
{
	setup();
	if (mode != ASIDE && (parameter == M_TRIM_THRESHOLD || parameter == M_TOP_PAD ||
			      parameter == M_MMAP_THRESHOLD || parameter == M_MMAP_MAX)) {
		threads_notice_fork();
		if (policy_step_aside())
			say_why_aside("the program sets malloc's thresholds with mallopt()");
	}
	return next.mallopt(parameter, value);
}
