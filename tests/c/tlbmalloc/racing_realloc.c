// SPDX-License-Identifier: GPL-2.0
/*
 * Stands for an arena's thread that allocates in the midst of a release. Once,
 * it takes the space that the anchor has just given up, so that the anchor moves.
 */
#include <dlfcn.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);

/* The scenario sets the first, and frees the second. */
int race_once;
void *raced_for;

void *realloc(void *block, size_t size)
{
	void *(*next)(void *block, size_t size) = dlsym(RTLD_NEXT, "realloc");

	block = next(block, size);
	if (race_once) {
		race_once = 0;
		raced_for = __libc_malloc(60 << 10);
	}
	return block;
}
