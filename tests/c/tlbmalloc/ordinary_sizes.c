// SPDX-License-Identifier: GPL-2.0
/* From glibc 2.43 on, the usable size of a mapped block looks like that of any other. */
#include <dlfcn.h>
#include <malloc.h>

size_t malloc_usable_size(void *block)
{
	size_t (*next)(void *block) = dlsym(RTLD_NEXT, "malloc_usable_size");
	size_t size = next(block);

	return size && size % 16 == 0 ? size - 8 : size;
}
