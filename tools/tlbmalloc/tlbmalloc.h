/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Global hysteresis over glibc's malloc. Every block is glibc's own, and the
 * library only decides when arenas shrink. A wrong count can therefore cost
 * time or memory, but never contents.
 *
 *   family.c   the malloc family, which passes each call on and counts it
 *   tally.c    what each heap holds, and how much of that it keeps reusing
 *   policy.c   the thresholds, and when to release
 *   arenas.c   how to make glibc hold and release
 *   threads.c  the program's threads, which bound the life of the timer thread
 *   timer.c    that thread
 *   setup.c    finding the next allocator, and stepping aside
 */
#ifndef TLBMALLOC_H
#define TLBMALLOC_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <threads.h>

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))

#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

#define KIB 1024L
#define MIB (1024 * KIB)

/* A thread's arena is a chain of heaps, each of this size and alignment. */
#define HEAP_SIZE (64 * MIB)
/* glibc's first value for its trim, pad and mmap thresholds, and its last for the mmap one. */
#define STOCK_THRESHOLD (128 * KIB)
#define MMAP_THRESHOLD_MAX (HEAP_SIZE / 2)

static inline long lesser(long a, long b)
{
	return a < b ? a : b;
}

static inline long greater(long a, long b)
{
	return a > b ? a : b;
}

static inline uintptr_t heap_of(const void *block)
{
	return (uintptr_t)block / HEAP_SIZE;
}

/* Whether a block of this usable size has a mapping of its own. arenas_obey() checks the rule. */
static inline bool is_mapped(size_t usable)
{
	return usable % (2 * sizeof(size_t)) == 0;
}

/* setup.c */

enum mode {
	UNRESOLVED,	/* next is still empty */
	ASIDE,		/* calls only pass through */
	WATCHING,	/* no thread yet: follow glibc's mmap threshold, and change nothing */
	COUNTING,
};

/* What the program would call without us. */
struct next {
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	void (*free)(void *block);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	size_t (*malloc_usable_size)(void *block);
	int (*malloc_trim)(size_t pad);
	int (*mallopt)(int parameter, int value);
	int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*function)(void *), void *argument);
	int (*thrd_create)(thrd_t *thread, thrd_start_t function, void *argument);
};

extern struct next next;
extern _Atomic enum mode mode;

bool resolve(void);
void setup(void);
void say_why_aside(const char *reason);

/* tally.c */

/* Heaps that are a multiple of HEAP_TALLIES apart share a tally. The main arena has one more. */
#define HEAP_TALLIES 128
#define MAIN_TALLY HEAP_TALLIES
#define TALLIES (HEAP_TALLIES + 1)
/* The main arena grows upwards from the program's break, far from any mapping. */
#define MAIN_ARENA_REACH (256 * KIB * MIB / HEAP_SIZE)

struct thread_tally {
	int batch;		/* a count that is further than this from 0 is handed in */
	int pending[TALLIES];
};

struct survey {
	long in_heaps;		/* bytes in use in arenas */
	long mapped;		/* bytes in use in mappings of their own */
	long slack;		/* freed since the last release, and not in use again */
	long spare;		/* the slack beyond what each heap has lately reused */
	long abandoned;		/* the slack of heaps that show next to no reuse */
	long swings;		/* what heaps have lately reused: the sum */
	long widest_swing;	/* and the most in one heap of a thread's arena */
};

extern __thread struct thread_tally thread_tally;
extern uintptr_t main_arena_start;

static inline unsigned int tally_of(const void *block)
{
	uintptr_t heap = heap_of(block);

	return heap - main_arena_start < MAIN_ARENA_REACH ? MAIN_TALLY : heap % HEAP_TALLIES;
}

void tally_start(long in_heaps, long mapped);
void tally_hand_in(unsigned int index, long bytes);
void tally_mapped(long bytes);
void tally_start_batching(void);
void tally_stop_batching(void);
struct survey tally_survey(void);
void tally_released(void);
void tally_next_window(void);

/* policy.c */

/* A program that keeps fewer CPUs busy than this is idle. */
#define IDLE_CPUS 0.05

/* Counts the times that holding began. A thread anchors its arena once in each. */
extern atomic_uint hold_epoch;
extern __thread unsigned int anchored_epoch;

void policy_anchor(void);
void policy_grew(long bytes);
void policy_swung(long bytes);
void policy_unmapped(long usable);
void policy_tick(double cpus, bool quiet);
bool policy_check_glibc(void);
void policy_start_holding(void);
void policy_stop_holding(void);
bool policy_release_now(size_t pad);
bool policy_step_aside(void);
void policy_after_fork(void);

/* arenas.c; callers hold the policy's lock */

void arenas_anchor_first(void);
void arenas_anchor(void);
void arenas_hold(long trim, long pad);
void arenas_release(long keep);
void arenas_restore(void);
bool arenas_outgrown(long usable);
void arenas_raise_mmap_threshold(long usable, bool holding);
bool arenas_obey(long *in_heaps, long *mapped);

/* threads.c */

bool threads_setup(void);
void threads_notice_fork(void);

/* timer.c */

void timer_start(void);
void timer_stop(void);
void timer_note_activity(void);
void timer_after_fork(void);

#pragma GCC visibility pop

#endif
