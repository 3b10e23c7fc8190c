/* SPDX-License-Identifier: GPL-2.0 */
/* A part's self-test: checks that run in a scratch address space. selftest.c says why. */
#ifndef LATR_SELFTEST_H
#define LATR_SELFTEST_H

#include <linux/mman.h>
#include <linux/sizes.h>

#include "core/part.h"

/**
 * struct latr_check - one check
 * @subject: what the hook is for, as the message of a failure names it
 * @passes: gets the part's share for the scratch address space, which is the current one,
 *	and the start of a gigabyte of addresses that no other check uses
 *
 * A part's checks end with one that has no subject.
 */
struct latr_check {
	const char *subject;
	bool (*passes)(void *share, unsigned long area);
};

#define LATR_PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)

int latr_selftest(const struct latr_part *part);

/*
 * The calls of a check. Each returns whether it worked, or a nonzero address. If one fails,
 * the check says nothing about its hook, and the self-test asks the user to try again.
 */
bool latr_try(bool success);
unsigned long latr_try_map(unsigned long address, unsigned long flags);
bool latr_try_touch(unsigned long address);
bool latr_try_unmap(unsigned long address, unsigned long length);
bool latr_try_remap(unsigned long address, unsigned long length, unsigned long flags,
		    unsigned long target);
bool latr_try_advice(unsigned long address, int advice);

extern struct latr_symbol *const latr_selftest_symbols[];

#endif /* LATR_SELFTEST_H */
