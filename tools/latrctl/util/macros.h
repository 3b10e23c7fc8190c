/* SPDX-License-Identifier: GPL-2.0 */
/* Macros that the kernel has and libc lacks. */
#ifndef LATRCTL_UTIL_MACROS_H
#define LATRCTL_UTIL_MACROS_H

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))

#endif /* LATRCTL_UTIL_MACROS_H */
