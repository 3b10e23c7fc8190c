/* SPDX-License-Identifier: GPL-2.0 */
/*
 * asm/tlbflush.h hides its layouts from modules. A file that includes this
 * header before any other gets them from the kernel, and needs no hand copy.
 */
#ifndef LATR_COMPAT_BUILT_IN_H
#define LATR_COMPAT_BUILT_IN_H

/* The kernel's own static calls must still be reached as a module reaches them. */
#include <linux/static_call_types.h>

#undef MODULE

#endif /* LATR_COMPAT_BUILT_IN_H */
