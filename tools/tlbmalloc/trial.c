// SPDX-License-Identifier: GPL-2.0
/*
 * Whether this glibc behaves as glibc.h and arenas.c assume. The versions that
 * the library was written for do. Any other is put on trial, and so is one whose
 * mallopt() another library has replaced.
 *
 * Invariant: a failed trial leaves the program's allocator untouched. A single
 * mallopt() would stop glibc from adapting its thresholds for good, and a wrong
 * idea of a header could crash, so the trial runs in a child process.
 */
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tlbmalloc.h"

#define OLDEST_KNOWN "2.36"
#define NEWEST_KNOWN "2.43"

#define BLOCKS 16
#define BLOCK_SIZE (64 * KIB)

static bool has_header(void *block, size_t size, size_t flags)
{
	return block && (header_of(block) & (CHUNK_MAPPED | CHUNK_IN_HEAP)) == flags &&
	       chunk_size(block) >= size && chunk_size(block) <= size + 2 * PAGE;
}

/* Runs in a new thread. Returns NULL on failure. */
static void *hold_and_release(void *success)
{
	void *blocks[BLOCKS];
	struct arena *arena;
	struct heap *heap;
	size_t grown;

	arenas_hold(INT_MAX);
	arena = arenas_join();
	if (!arena || !has_header(next.malloc(HEAP_SIZE), HEAP_SIZE, CHUNK_MAPPED))
		return NULL;
	heap = arena->first_heap;
	for (int i = 0; i < BLOCKS; i++) {
		blocks[i] = next.malloc(BLOCK_SIZE);
		/* With one arena for all threads, there is no heap. */
		if (!has_header(blocks[i], BLOCK_SIZE, heap ? CHUNK_IN_HEAP : 0) ||
		    heap_of(blocks[i]) != heap)
			return NULL;
	}
	if (heap && (heap->previous || heap->size < BLOCKS * BLOCK_SIZE ||
		     heap->writable < heap->size || heap->writable > HEAP_SIZE))
		return NULL;

	grown = mallinfo2().arena;
	for (int i = BLOCKS; i--;)
		next.free(blocks[i]);
	if (mallinfo2().arena < grown)
		return NULL;
	arenas_restore();
	return mallinfo2().arena < grown ? success : NULL;
}

static bool passes_in_child(void)
{
	void *result = NULL;
	pthread_t thread;

	/* A crash is a verdict, and needs no core dump. */
	prctl(PR_SET_DUMPABLE, 0);
	return !next.pthread_create(&thread, NULL, hold_and_release, &thread) &&
	       !pthread_join(thread, &result) && result;
}

/* Unlike fork(), this clone() runs no fork handler, sends no SIGCHLD and is hidden from wait(). */
static bool passes_trial(void)
{
	sigset_t all, before;
	int status = -1;
	pid_t child;

	/* The child would wait for ever for a lock that another thread has now. */
	if (!__libc_single_threaded)
		return false;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	child = syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!child)
		_exit(!passes_in_child());
	while (child > 0 && waitpid(child, &status, __WCLONE) < 0 && errno == EINTR)
		;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !status;
}

bool glibc_is_suitable(void)
{
	const char *version = gnu_get_libc_version();

	return (strverscmp(version, OLDEST_KNOWN) >= 0 && strverscmp(version, NEWEST_KNOWN) <= 0 &&
		in_libc(next.mallopt)) || passes_trial();
}
