// SPDX-License-Identifier: GPL-2.0
/*
 * What a thread does at a sample: the allocation that uses up its countdown of
 * SAMPLE_BYTES. Nothing counts the bytes in use. Instead, after each step of a
 * few samples, the thread asks the kernel whether it has had page faults. If not,
 * it is reusing resident memory, and there is nothing to decide. If so, it tells
 * policy.c how much it may have grown.
 *
 * Invariant: all state here belongs to one thread, and a thread that only reuses
 * memory takes no lock, but for one review in each window.
 */
#include <string.h>
#include <sys/resource.h>

#include "tlbmalloc.h"

#define LEAST_CHUNK 32
#define HUGE_PAGE (2 * MIB)
/* glibc's own headers make a calloc() touch this many pages. */
#define HEADER_FAULTS 2

__thread size_t until_sample;

static __thread struct {
	struct arena *arena;
	size_t countdown;	/* what until_sample started from */
	long spent;		/* bytes allocated from the last sample to this one */
	long in_step;		/* and since the last step */
	long unreported;	/* and in earlier steps that had no fault */
	long faults;		/* the thread's count at the last step */
	bool grew;		/* since it last freed a large block */
	unsigned int window;	/* in which the following were reset */
	bool review_due;
	bool pin_tried;
	size_t hole;		/* glibc finds room in the arena for a request of this size */
} self;

static long count_faults(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* Start the next countdown. Returns whether the library is on, and sample_end() is to follow. */
bool sample_begin(void)
{
	size_t spent = self.countdown - until_sample;

	if (mode != ON) {
		until_sample = mode == ASIDE ? SIZE_MAX : 0;
		return false;
	}
	/* A request may be absurd. */
	self.spent = spent < PTRDIFF_MAX / KIB ? spent : 0;
	/* Before the allocation, so that the arena's anchor lies below it. */
	if (!self.arena || (GET(holding) && !GET(self.arena->anchor)))
		self.arena = policy_join_arena();
	/* A thread that allocates next to nothing does not start the holding. */
	if (!GET(holding) && self.arena && self.spent >= SAMPLE_BYTES / 2)
		policy_hold();
	if (self.window != GET(window)) {
		self.window = GET(window);
		self.review_due = true;
		self.pin_tried = false;
		self.hole = 0;
	}
	self.countdown = self.arena ? SAMPLE_BYTES : 0;
	until_sample = self.countdown;
	return true;
}

/* Whether glibc, left to itself, might have given this request a mapping of its own. */
static bool may_be_mapped(size_t size)
{
	return size >= (size_t)GET(mmap_threshold) && size > self.hole && GET(holding) &&
	       self.arena;
}

/*
 * A large block must not come out of a held top. Its pages would be resident
 * whether or not the program uses them, and calloc() would touch the rest.
 * If @block may have, this frees it and that top, and the caller allocates again.
 */
bool sample_retry(void *block, size_t size)
{
	if (!block || is_mapped(block) || !may_be_mapped(size))
		return false;
	next.free(block);
	policy_release_arena(self.arena, size);
	/* Stands unless the second try is mapped. */
	self.hole = size;
	return true;
}

/*
 * glibc does not clear memory that is fresh from the kernel, but does clear a
 * held top. If that causes page faults, the program left the top untouched last
 * time, and holding it turns sparse tables into resident ones.
 */
static void *calloc_checking_faults(size_t size)
{
	long before = count_faults();
	void *block = next.calloc(1, size);

	if (block && count_faults() - before > HEADER_FAULTS &&
	    arenas_would_be_fresh(self.arena, block))
		policy_suspend();
	return block;
}

void *sample_calloc(size_t size)
{
	char *block = NULL;

	if (may_be_mapped(size)) {
		/* Find out where it lands before anything is cleared. */
		block = next.malloc(size);
		if (block && !is_mapped(block)) {
			if (!sample_retry(block, size))
				next.free(block);
			block = NULL;
		}
		/* A new mapping is zero, unless M_PERTURB has had it filled. */
		if (block && *block)
			memset(block, 0, size);
	} else if (GET(holding) && self.arena && size > HEADER_FAULTS * PAGE &&
		   self.in_step + self.spent >= GET(step_bytes)) {
		block = calloc_checking_faults(size);
	}
	block = block ?: next.calloc(1, size);
	sample_end(block, size);
	return block;
}

/* Whether the arena's first heap may overflow before the next sample. */
static bool fills_first_heap(const void *block, size_t size)
{
	struct heap *heap = heap_of(block);

	return heap && heap == self.arena->first_heap &&
	       (uintptr_t)block + 2 * (size + SAMPLE_BYTES) > (uintptr_t)heap + HEAP_SIZE;
}

static void end_step(void)
{
	long faults = count_faults();

	self.unreported += self.in_step;
	self.in_step = 0;
	if (faults != self.faults) {
		policy_grew(greater(self.unreported, (faults - self.faults) * PAGE));
		self.faults = faults;
		self.unreported = 0;
		self.grew = true;
	}
	/* One fault can bring in a huge page, which then lasts for several steps. */
	self.unreported = lesser(self.unreported, HUGE_PAGE);
	if (self.review_due)
		policy_review(0);
	self.review_due = false;
}

void sample_end(void *block, size_t size)
{
	if (!block || !self.arena)
		return;
	if (size == self.hole && is_mapped(block))
		self.hole = 0;
	if (GET(self.arena->used_in) != self.window)
		SET(self.arena->used_in, self.window);
	timer_note_activity();
	if (!GET(holding))
		return;
	if (!self.pin_tried && !GET(self.arena->pin) && fills_first_heap(block, size)) {
		policy_pin(self.arena, block);
		self.pin_tried = !GET(self.arena->pin);
	}
	/* A tiny request takes more memory than the countdown was told. */
	self.in_step += size && size < LEAST_CHUNK ? self.spent * LEAST_CHUNK / (long)size :
						     self.spent;
	if (self.in_step >= GET(step_bytes))
		end_step();
}

/* The program is about to free a large block. */
void sample_free(void *block)
{
	if (mode != ON)
		return;
	timer_note_activity();
	/* By now it has written to its new blocks, so this is when its real need shows. */
	if (self.grew) {
		self.grew = false;
		policy_review(0);
	}
	if (is_mapped(block))
		policy_unmapped(chunk_size(block));
}
