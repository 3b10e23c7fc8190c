// SPDX-License-Identifier: GPL-2.0
/* Stands for a later glibc that accepts the thresholds, and trims as it pleases. */
#include <malloc.h>

int mallopt(int parameter __attribute__((unused)), int value __attribute__((unused)))
{
	return 1;
}
