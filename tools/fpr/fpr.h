/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fast page recycling, for latr's recycle feature.
 *
 *	data = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_FPR, file, 0);
 *
 * The munmap() of such a mapping disturbs no other thread. In return, a thread
 * that reads it after another has unmapped it may get the file's data instead
 * of a fault, for any length of time.
 *
 * A kernel without latr ignores the flag, so the same program runs there. As
 * with any flag that a kernel does not know, MAP_SHARED_VALIDATE refuses it.
 */
#ifndef LATR_FPR_H
#define LATR_FPR_H

#include <sys/mman.h>

#define MAP_FPR 0x1000000

#endif /* LATR_FPR_H */
