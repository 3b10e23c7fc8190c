// SPDX-License-Identifier: GPL-2.0
/* Stands for a glibc that the library has not met, and that behaves like the real one. */
#include <gnu/libc-version.h>

const char *gnu_get_libc_version(void)
{
	return "2.100";
}
