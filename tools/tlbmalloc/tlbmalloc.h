/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libtlbmalloc.so keeps glibc's malloc from shrinking an arena that is about to
 * grow again, because each shrink costs a TLB shootdown. glibc.h defines arena,
 * heap, top and the thresholds. The library's own terms are:
 *
 *   hold      to set the trim threshold so high that free() leaves the tops alone
 *   release   to give the tops back to the kernel all the same
 *   sample    one allocation in every SAMPLE_BYTES, which the library looks at
 *   review    a comparison of the process's memory with its budget and its cgroup's limit
 *
 * Invariant: every block is glibc's own, and the library changes only when free
 * memory goes back. A wrong decision can cost time or memory, but never contents.
 *
 * Follow an allocation through the files in this order:
 *
 *   family.c   malloc() and its relatives, which pass each call on to glibc
 *   sample.c   what a thread does at a sample
 *   policy.c   when to hold and when to release
 *   usage.c    the process's memory, and the room in its cgroup
 *   arenas.c   how to make glibc hold and release
 *
 * The others provide for those:
 *
 *   timer.c    the library's own thread, which releases as time passes
 *   threads.c  the program's threads, which bound the life of that one
 *   setup.c    finding glibc's functions, and deciding whether to step aside
 *   trial.c    trying arenas.c on a glibc that is newer than this library
 */
#ifndef TLBMALLOC_H
#define TLBMALLOC_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <threads.h>

#include "glibc.h"

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))

#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

#define SECOND 1000000000L

static inline long lesser(long a, long b)
{
	return a < b ? a : b;
}

static inline long greater(long a, long b)
{
	return a > b ? a : b;
}

/* setup.c */

enum mode {
	UNRESOLVED,	/* next is still empty */
	UNDECIDED,	/* calls only pass through, until setup() has run */
	ASIDE,		/* calls only pass through, for good */
	ON,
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
	int (*malloc_trim)(size_t pad);
	int (*mallopt)(int parameter, int value);
	void *(*mmap)(void *address, size_t length, int protection, int flags, int file,
		      off_t offset);
	int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*function)(void *), void *argument);
	int (*thrd_create)(thrd_t *thread, thrd_start_t function, void *argument);
};

extern struct next next;
extern _Atomic enum mode mode;
/*
 * Only a block above this address is known to have glibc's header. It is 0 once
 * the library is on, and else the highest. One comparison thus also rules out NULL.
 */
extern uintptr_t headers_above;

bool in_libc(void *function);
bool resolve(void);
void setup(void);
void say_why_aside(const char *reason);

/* trial.c */

bool glibc_is_suitable(void);

/* sample.c */

/* Less than any mmap threshold, so that every block that glibc may map is a sample. */
#define SAMPLE_BYTES (120 * KIB)

/* How many more bytes this thread may allocate before its next sample. */
extern __thread size_t until_sample;

bool sample_begin(void);
bool sample_retry(void *block, size_t size);
void *sample_calloc(size_t size);
void sample_end(void *block, size_t size);
void sample_free(void *block);

/* policy.c */

extern atomic_bool holding;
/* Counts the timer's ticks, each of which ends a window of half a second. */
extern atomic_uint window;
/* How much a thread may allocate before it looks whether it has grown. */
extern atomic_long step_bytes;

struct arena;

struct arena *policy_join_arena(void);
void policy_hold(void);
void policy_grew(long bytes);
void policy_review(long incoming);
bool policy_mapping_needs_review(size_t length);
void policy_pin(struct arena *arena, const void *last);
void policy_release_arena(struct arena *arena, size_t size);
bool policy_release_now(size_t pad);
void policy_unmapped(size_t chunk);
void policy_suspend(void);
void policy_tick(void);
void policy_rest(bool idle);
void policy_allow_holding(void);
void policy_forbid_holding(void);
bool policy_step_aside(void);
void policy_after_fork(void);

/* usage.c */

struct usage {
	long resident;	/* the process's RSS */
	long writable;	/* the size of its private writable mappings, touched or not */
};

bool usage_read(struct usage *usage);
long usage_cgroup_room(void);

/* arenas.c; the policy's lock guards all that changes an arena */

struct arena {
	void *_Atomic anchor;
	void *_Atomic pin;
	struct arena *link;
	struct heap *first_heap;	/* NULL for the main arena */
	uintptr_t home;			/* where the first anchor lay */
	atomic_uint used_in;		/* the window of its last sample */
};

extern struct arena *_Atomic arenas;
extern atomic_long arena_count;
/* glibc's, as it is or would be. */
extern atomic_long mmap_threshold;

struct arena *arenas_join(void);
void arenas_pin(struct arena *arena, const void *last);
void arenas_hold(long trim);
bool arenas_release(struct arena *only, long trim, bool every_pin);
void arenas_purge_stranded(void);
void arenas_restore(void);
void arenas_drop_strays(void);
bool arenas_outgrown(size_t chunk);
void arenas_raise_mmap_threshold(size_t chunk, long trim);
bool arenas_would_be_fresh(const struct arena *arena, const void *block);
long arenas_trimmed_bytes(void);

/* threads.c */

bool threads_setup(void);
void threads_notice_fork(void);

/* timer.c */

long read_clock(clockid_t clock);
void timer_start(void);
void timer_stop(void);
void timer_note_activity(void);
void timer_review(size_t incoming);
void timer_after_fork(void);

#pragma GCC visibility pop

#endif
