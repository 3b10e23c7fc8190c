// SPDX-License-Identifier: GPL-2.0
/*
 * Stands for a later glibc that accepts the thresholds, and trims as it pleases.
 * As in the real one, any such call stops the mmap threshold from adapting.
 */
#include <dlfcn.h>
#include <malloc.h>

int mallopt(int parameter __attribute__((unused)), int value __attribute__((unused)))
{
	int (*next)(int parameter, int value) = dlsym(RTLD_NEXT, "mallopt");

	return next(M_TOP_PAD, 128 << 10);
}
