// SPDX-License-Identifier: GPL-2.0
/*
 * Debian's Redis calls jemalloc's own interface beside malloc(). Preloading this
 * and then libc runs the unmodified binary on glibc's malloc. The flags that
 * Redis passes only choose an arena and a cache.
 */
#include <stdlib.h>

void *mallocx(size_t size, int flags)
{
	(void)flags;
	return malloc(size);
}

void *rallocx(void *memory, size_t size, int flags)
{
	(void)flags;
	return realloc(memory, size);
}

void dallocx(void *memory, int flags)
{
	(void)flags;
	free(memory);
}
