// SPDX-License-Identifier: GPL-2.0
/* A program's own allocator, which hands out a fixed array and notices any foreign block. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static char space[64 << 20] __attribute__((aligned(16)));
static atomic_size_t used;

void *malloc(size_t size)
{
	size_t at = atomic_fetch_add(&used, size / 16 * 16 + 16);

	return at + size < sizeof(space) ? space + at : NULL;
}

void *calloc(size_t members, size_t size)
{
	return malloc(members * size);
}

void *realloc(void *block, size_t size)
{
	void *fresh = malloc(size);

	return block && fresh ? memmove(fresh, block, size) : fresh;
}

void free(void *block)
{
	if (block && (size_t)((char *)block - space) >= sizeof(space))
		abort();
}
