// SPDX-License-Identifier: GPL-2.0
/*
 * How to make glibc hold and release memory, through its public calls.
 *
 * Holding is a high trim threshold. Releasing is harder: malloc_trim() never
 * shrinks the top of a thread's arena. Only freeing 64 KiB or more in that very
 * arena does. So the library keeps unused blocks of its own:
 *
 *   anchor   one near the bottom of each arena. To tug it is to cut it short with
 *            realloc(), which any thread may do and which causes such a free, and
 *            then to extend it again.
 *   pin      one at the start of an arena's second heap, which keeps glibc from
 *            unmapping that heap whenever it is empty. A release of that heap frees it.
 *
 * Invariant: these blocks never keep memory beyond a release. An anchor sinks
 * below the free space, and glibc places the program's blocks as it would without
 * a pin. That is why later heaps get none: among several empty heaps glibc picks
 * any, and one lasting block in a high heap would keep all those below it.
 *
 * The pad is never raised, as it would become real memory under transparent huge
 * pages, mlockall() or calloc().
 */
#include <malloc.h>
#include <unistd.h>

#include "tlbmalloc.h"

#define ANCHOR_SIZE (68 * KIB)
/* Too large for a thread's cache, from where it would not rejoin the free space. */
#define STUB_SIZE (2 * KIB)
/* With its header, whole pages, so that the blocks after it lie in their pages as on glibc. */
#define PIN_SIZE (64 * KIB - sizeof(size_t))
#define LARGE_HOLE (HEAP_SIZE / 8)
#define MOST_SINKS 8
#define MOST_FILLERS 8

/* glibc never ends an arena, so this list only grows. */
struct arena *_Atomic arenas;
atomic_long arena_count;

/*
 * glibc raises its mmap and trim thresholds to suit the mapped blocks that the
 * program frees, but stops for good at the first mallopt(). We then go on for it.
 */
atomic_long mmap_threshold = STOCK_THRESHOLD;
static bool tuned;
/* Whether any arena has come near the end of its first heap. */
static bool spilled;

static long stock_trim(void)
{
	return GET(mmap_threshold) > STOCK_THRESHOLD ? 2 * GET(mmap_threshold) : STOCK_THRESHOLD;
}

/* Set the trim threshold, but no lower than glibc would have it. */
void arenas_hold(long trim)
{
	tuned = true;
	next.mallopt(M_TRIM_THRESHOLD, greater(trim, stock_trim()));
}

/* Whether freeing a mapped chunk of this size raises the mmap threshold. */
bool arenas_outgrown(size_t chunk)
{
	return chunk >= (size_t)GET(mmap_threshold) && chunk < MMAP_THRESHOLD_MAX;
}

/* @trim: the threshold with which we hold, or 0. */
void arenas_raise_mmap_threshold(size_t chunk, long trim)
{
	if (!arenas_outgrown(chunk))
		return;
	SET(mmap_threshold, chunk);
	if (!tuned)
		return;
	next.mallopt(M_MMAP_THRESHOLD, chunk);
	arenas_hold(trim);
}

/* Find the calling thread's arena, and anchor it. Returns NULL if memory is short. */
struct arena *arenas_join(void)
{
	void *anchor = next.malloc(ANCHOR_SIZE);
	struct arena *arena = arenas;

	if (!anchor || is_mapped(anchor)) {
		next.free(anchor);
		return NULL;
	}
	while (arena && arena->first_heap != first_heap_of(anchor))
		arena = arena->link;
	if (!arena) {
		arena = next.calloc(1, sizeof(*arena));
		if (arena) {
			arena->first_heap = first_heap_of(anchor);
			arena->home = (uintptr_t)anchor;
			arena->link = arenas;
			arenas = arena;
			arena_count++;
		}
	}
	if (arena && !arena->anchor)
		arena->anchor = anchor;
	else
		next.free(anchor);
	return arena;
}

/*
 * Open the calling thread's second heap before the program does, by filling what
 * is left of the first above its block @last. The filler that spills over is the pin.
 *
 * glibc then frees the old top. If that were small it would go to the thread's
 * cache, and keep the whole first heap for good. So each filler gives back a
 * stub's worth, and none is large enough to spill until one has come from the top.
 */
void arenas_pin(struct arena *arena, const void *last)
{
	long left = HEAP_SIZE - (uintptr_t)last % HEAP_SIZE - chunk_size(last);
	long size = ANCHOR_SIZE;
	void *fillers[MOST_FILLERS], *block;
	int count = 0;

	spilled = true;
	if (left < ANCHOR_SIZE + 2 * PAGE)
		return;
	do {
		block = next.malloc(size);
		block = block ? next.realloc(block, size - STUB_SIZE) : NULL;
		fillers[count++] = block;
		if (block > last)
			size = greater(chunk_size(last) - 2 * PAGE, ANCHOR_SIZE);
	} while (block && heap_of(block) == arena->first_heap && count < MOST_FILLERS);

	if (block && heap_of(block) && heap_of(block)->previous == arena->first_heap &&
	    (uintptr_t)block % HEAP_SIZE < PAGE && !arena->pin) {
		arena->pin = next.realloc(block, PIN_SIZE);
		count--;
	}
	while (count--)
		next.free(fillers[count]);
}

/* Returns the anchor, which moves if the arena's thread takes its space in between. */
static void *tug(void *anchor)
{
	anchor = next.realloc(anchor, STUB_SIZE) ?: anchor;
	return next.realloc(anchor, ANCHOR_SIZE) ?: anchor;
}

/* Whether an anchor has moved up, to where it may keep the top from reaching free space. */
static bool is_stray(const struct arena *arena, const void *anchor)
{
	return (uintptr_t)anchor > arena->home + 2 * STOCK_THRESHOLD ||
	       heap_of(anchor) != arena->first_heap;
}

/* With no top to extend into, realloc() moves an anchor into free space below, if there is any. */
static void *sink(const struct arena *arena, void *anchor, long trim)
{
	void *before = NULL;

	next.mallopt(M_TOP_PAD, 0);
	next.mallopt(M_TRIM_THRESHOLD, 0);
	for (int i = 0; i < MOST_SINKS && anchor != before && is_stray(arena, anchor); i++) {
		before = anchor;
		anchor = tug(anchor);
	}
	next.mallopt(M_TOP_PAD, STOCK_THRESHOLD);
	arenas_hold(trim);
	return anchor;
}

/* Another thread may change a heap's size at any time. */
static long size_of(const struct heap *heap)
{
	return __atomic_load_n(&heap->size, __ATOMIC_RELAXED);
}

/* Whether the top begins right after @pin, so that nothing else keeps its heap. */
static bool is_alone(const void *pin)
{
	const void *following = pin + chunk_size(pin);

	return (uintptr_t)following + chunk_size(following) >=
	       (uintptr_t)heap_at(pin) + size_of(heap_at(pin));
}

/* A fork may copy the arena at any moment, so it has no pin or anchor while glibc works on them. */
static bool release(struct arena *arena, long trim, bool every_pin)
{
	bool unpin = arena->pin && (every_pin || is_alone(arena->pin));
	void *pin = unpin ? atomic_exchange(&arena->pin, NULL) : NULL;
	void *anchor = atomic_exchange(&arena->anchor, NULL);
	long before = arena->first_heap ? size_of(arena->first_heap) : 0;

	next.free(pin);
	if (anchor) {
		anchor = tug(anchor);
		arena->anchor = is_stray(arena, anchor) ? sink(arena, anchor, trim) : anchor;
	}
	return pin || (arena->first_heap && size_of(arena->first_heap) < before);
}

/*
 * Release the top of one arena or, with NULL, of all, where it exceeds @trim and
 * glibc's own threshold. Without @every_pin, a heap that is in use keeps its pin.
 * Returns whether a thread's arena shrank. The threshold is the whole process's,
 * so the caller must set it again.
 */
bool arenas_release(struct arena *only, long trim, bool every_pin)
{
	bool shrank = false;

	arenas_hold(trim);
	if (only)
		return release(only, trim, every_pin);
	for (struct arena *arena = arenas; arena; arena = arena->link)
		shrank |= release(arena, trim, every_pin);
	return shrank;
}

/*
 * Before glibc 2.43, the last few bytes of a full heap may go to a thread's cache,
 * where they keep that heap and all below it. Whether they do depends on the exact
 * addresses, which our blocks shift, so glibc alone might have been luckier.
 * malloc_trim() reaches such heaps. It costs a shootdown for every free chunk, so
 * we call it only if those are too large on average to be gaps between blocks.
 */
void arenas_purge_stranded(void)
{
	struct mallinfo2 now;
	long holes;

	if (!spilled)
		return;
	now = mallinfo2();
	/* Each arena's top counts as a free chunk. */
	holes = now.ordblks - arena_count;
	if (now.fordblks > HEAP_SIZE / 2 && (long)now.fordblks > holes * LARGE_HOLE)
		next.malloc_trim(STOCK_THRESHOLD);
}

/* Go back to glibc's own thresholds, and let every arena catch up with them. */
void arenas_restore(void)
{
	arenas_release(NULL, 0, true);
}

/* For when no release will follow, and so nothing would sink them. */
void arenas_drop_strays(void)
{
	for (struct arena *arena = arenas; arena; arena = arena->link)
		if (arena->anchor && is_stray(arena, arena->anchor))
			next.free(atomic_exchange(&arena->anchor, NULL));
}

/*
 * Whether @block may lie in memory that glibc, left to itself, would have trimmed
 * and then known to be zero. It never trusts a first heap's old memory to be.
 */
bool arenas_would_be_fresh(const struct arena *arena, const void *block)
{
	struct heap *heap = heap_of(block);
	uintptr_t end = heap ? (uintptr_t)heap + size_of(heap) : (uintptr_t)sbrk(0);

	if (is_mapped(block) || (heap && (heap == arena->first_heap || !GET(arena->pin))))
		return false;
	return end > (uintptr_t)block + chunk_size(block) + greater(stock_trim(), MIB);
}

/* What glibc has trimmed off first heaps. The kernel still counts it as writable. */
long arenas_trimmed_bytes(void)
{
	long bytes = 0;

	for (struct arena *arena = arenas; arena; arena = arena->link)
		if (arena->first_heap)
			bytes += __atomic_load_n(&arena->first_heap->writable, __ATOMIC_RELAXED) -
				 size_of(arena->first_heap);
	return bytes;
}
