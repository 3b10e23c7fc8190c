// SPDX-License-Identifier: GPL-2.0
/*
 * When to hold and when to release. Three things limit what is held.
 *
 * The budget. Right after a release, the process has no more resident than it
 * would on glibc alone. The most that it has had at such a moment is its need,
 * which thus never exceeds its peak on glibc. The budget is the need, a quarter
 * more and 32 MiB. A review releases if the process is about to exceed that,
 * counting as resident whatever has become writable since the last release.
 * Threads that are busy together raise the need, and so keep their memory.
 * Threads that take turns do not, and so release each other's.
 *
 * The cgroup. The trim threshold is such that all tops together fit in a quarter
 * of the room below the limit. glibc itself enforces that, at every free().
 *
 * Time. An arena is released a second after its last sample, and all of them
 * every five seconds, as samples do not tell how much of a top is still reused.
 *
 * Invariant: the library holds only while the timer thread is awake to release.
 */
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <time.h>

#include "tlbmalloc.h"

#define ALLOWANCE (32 * MIB)
#define IDLE_WINDOWS 2
#define WINDOWS_PER_RELEASE 10
#define LOCK_PATIENCE (SECOND / 20)

atomic_bool holding;
atomic_uint window;
atomic_long step_bytes;

/* Guards what follows, and arenas.c. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool allowed;
/* For how many more windows holding is suspended. */
static atomic_int suspended;
static atomic_long need;
/* The least that has been writable and not resident since the last release. */
static long least_untouched;
/* The trim threshold with which we hold. */
static long trim;
/* The cgroup's room as last read, and the window and the process's RSS at that time. */
static long room, resident_at_room;
static unsigned int window_of_room;
/* The free bytes in arenas when their pages last went back. */
static long free_at_purge;

/* Read without the lock: bytes of growth since the last review, and the size that needs one. */
static atomic_long growth, writable_for_review;

/* How much the process may grow between two reviews. */
static long stride(void)
{
	return 2 * MIB + GET(need) / 64;
}

/* Call whenever the need or the number of arenas has changed. */
static void set_step(void)
{
	SET(step_bytes, 2 * stride() / greater(arena_count, 1));
}

/* Less what can go unnoticed: a stride, every thread's step, and one more stride to spare. */
static long budget(void)
{
	return need + need / 4 + ALLOWANCE - 4 * stride();
}

/*
 * What a release may leave in all arenas together. While it runs, its threshold
 * also applies to other threads' free(), and a low one would cost a shootdown each.
 */
static long leftover(void)
{
	return 4 * stride();
}

/*
 * For callers inside malloc() and free(), who leave the work to a later call if
 * this fails. They cannot wait for ever: in a new child, the lock's owner may be gone.
 */
static bool try_lock(int *saved_errno)
{
	struct timespec end;
	long time;

	*saved_errno = errno;
	if (!pthread_mutex_trylock(&lock))
		return true;
	time = read_clock(CLOCK_MONOTONIC) + LOCK_PATIENCE;
	end = (struct timespec){ time / SECOND, time % SECOND };
	return !pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &end);
}

static void unlock(int saved_errno)
{
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

/* Below a pin, the trim threshold no longer limits what the first heap keeps. */
static bool may_pin(void)
{
	return trim >= 2 * HEAP_SIZE;
}

static bool release(struct arena *only, long above)
{
	bool shrank = arenas_release(only, lesser(above, trim), !may_pin());

	arenas_hold(trim);
	return shrank;
}

static bool measure(struct usage *usage, long incoming)
{
	if (!usage_read(usage))
		return false;
	usage->writable += incoming - arenas_trimmed_bytes();
	return true;
}

/* Set the trim threshold to suit the cgroup, if @untouched more bytes become resident. */
static long fit_cgroup(long resident, long untouched)
{
	long left, share, before = trim;

	/* The files take a while to read, and neighbours need time to use up much room. */
	if (window_of_room != window || resident + untouched - resident_at_room > room / 16) {
		room = usage_cgroup_room();
		resident_at_room = resident;
		window_of_room = window;
	}
	left = room - greater(resident + untouched - resident_at_room, 0);
	share = left / 4 / arena_count;
	/* A power of two, so that it seldom changes. mallopt() takes an int. */
	for (trim = INT_MAX; trim > greater(share, STOCK_THRESHOLD);)
		trim = (trim + 1) / 2;
	if (trim != before)
		release(NULL, trim);
	return left;
}

static void review(long incoming)
{
	struct usage now;
	long expected, left;

	SET(growth, 0);
	/* Without /proc, or without a free descriptor, assume the worst. */
	if (!measure(&now, incoming)) {
		release(NULL, 0);
		return;
	}
	least_untouched = lesser(least_untouched, now.writable - now.resident);
	expected = now.writable - least_untouched;
	left = fit_cgroup(now.resident, expected - now.resident);
	if (expected > budget()) {
		release(NULL, leftover() / arena_count);
		arenas_purge_stranded();
		if (!measure(&now, incoming))
			return;
		need = greater(need, now.resident - leftover());
		least_untouched = now.writable - now.resident;
	}
	set_step();
	SET(writable_for_review, lesser(budget(), now.resident + left / 4) + least_untouched +
				 arenas_trimmed_bytes());
}

/* @incoming: the size of a mapping that the program is about to make. */
void policy_review(long incoming)
{
	int saved;

	if (!GET(holding) || !try_lock(&saved))
		return;
	if (holding)
		review(incoming);
	unlock(saved);
}

void policy_grew(long bytes)
{
	if (atomic_fetch_add(&growth, bytes) + bytes >= stride())
		policy_review(0);
}

/* Safe in a signal handler. */
bool policy_mapping_needs_review(size_t length)
{
	static atomic_long mapped;
	struct usage now;
	int saved = errno;
	bool needs;

	if (!GET(holding) || length > PTRDIFF_MAX / KIB ||
	    atomic_fetch_add(&mapped, length) + (long)length < stride())
		return false;
	SET(mapped, 0);
	needs = usage_read(&now) && now.writable + (long)length > GET(writable_for_review);
	errno = saved;
	return needs;
}

void policy_hold(void)
{
	struct usage now;
	int saved;

	if (!GET(allowed) || GET(suspended) || !try_lock(&saved))
		return;
	if (allowed && !holding && mode == ON && measure(&now, 0)) {
		holding = true;
		need = greater(need, now.resident);
		least_untouched = now.writable - now.resident;
		window_of_room = window - 1;
		trim = 0;
		review(0);
		timer_note_activity();
	}
	unlock(saved);
}

struct arena *policy_join_arena(void)
{
	struct arena *arena;
	int saved;

	if (!try_lock(&saved))
		return NULL;
	arena = arenas_join();
	set_step();
	unlock(saved);
	return arena;
}

void policy_pin(struct arena *arena, const void *last)
{
	int saved;

	if (!try_lock(&saved))
		return;
	if (holding && may_pin())
		arenas_pin(arena, last);
	unlock(saved);
}

/* Release this arena's top if it has @size bytes. */
void policy_release_arena(struct arena *arena, size_t size)
{
	int saved;

	if (!try_lock(&saved))
		return;
	if (holding)
		release(arena, size);
	unlock(saved);
}

/* For malloc_trim(). Returns whether there was anything to release. */
bool policy_release_now(size_t pad)
{
	int saved = errno;
	bool any;

	pthread_mutex_lock(&lock);
	any = holding && release(NULL, pad < INT_MAX ? pad : INT_MAX);
	unlock(saved);
	return any;
}

/* The program frees a chunk that has a mapping of its own. */
void policy_unmapped(size_t chunk)
{
	int saved;

	if (!arenas_outgrown(chunk) || !try_lock(&saved))
		return;
	if (mode == ON)
		arenas_raise_mmap_threshold(chunk, holding ? trim : 0);
	unlock(saved);
}

/* A window has ended. */
void policy_tick(void)
{
	unsigned int ended;

	pthread_mutex_lock(&lock);
	ended = window++;
	suspended -= suspended > 0;
	if (holding && window % WINDOWS_PER_RELEASE == 0)
		release(NULL, leftover() / 4 / arena_count);
	for (struct arena *arena = arenas; holding && arena; arena = arena->link)
		if (ended - GET(arena->used_in) == IDLE_WINDOWS)
			release(arena, leftover() / 4 / arena_count);
	pthread_mutex_unlock(&lock);
}

static void stop_holding(void)
{
	if (holding)
		arenas_restore();
	holding = false;
}

/* Holding does this program more harm than good, for now. */
void policy_suspend(void)
{
	int saved;

	if (!try_lock(&saved))
		return;
	suspended = WINDOWS_PER_RELEASE;
	stop_holding();
	unlock(saved);
}

/*
 * Samples have ceased, and the timer is going to sleep. In an @idle program there
 * is nobody to interrupt, so free pages between blocks go back as well.
 */
void policy_rest(bool idle)
{
	struct mallinfo2 now;

	pthread_mutex_lock(&lock);
	stop_holding();
	if (idle && mode == ON) {
		now = mallinfo2();
		free_at_purge = lesser(free_at_purge, now.fordblks);
		if (now.fordblks > free_at_purge + MIB + now.uordblks / 100) {
			next.malloc_trim(STOCK_THRESHOLD);
			free_at_purge = now.fordblks;
		}
	}
	pthread_mutex_unlock(&lock);
}

/* The timer has started. Holding begins at the next sample. */
void policy_allow_holding(void)
{
	allowed = true;
}

static void forbid_holding(void)
{
	allowed = false;
	stop_holding();
	arenas_drop_strays();
}

void policy_forbid_holding(void)
{
	pthread_mutex_lock(&lock);
	forbid_holding();
	pthread_mutex_unlock(&lock);
}

/* Leave the thresholds to the program for good. Returns false if that had happened already. */
bool policy_step_aside(void)
{
	int saved = errno;
	bool first;

	pthread_mutex_lock(&lock);
	forbid_holding();
	first = atomic_exchange(&mode, ASIDE) != ASIDE;
	unlock(saved);
	return first;
}

/* The thread that held the lock is gone, and so is the timer that would release. */
void policy_after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	need = 0;
	forbid_holding();
}
