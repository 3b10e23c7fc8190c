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

/* Whether @call, an expression, enters the hook @id of the part under test. */
#define latr_enters(id, call) ({ \
	struct latr_symbol *__hook = latr_hook_watch(&latr_part_under_test->hooks, #id); \
	\
	(void)(call); \
	!__hook || latr_hook_was_entered(__hook); \
})

/* Import a system call, and make it with up to six arguments. */
#define LATR_SYSCALL(name)	LATR_IMPORT(__x64_sys_##name, long, const struct pt_regs *)
#define latr_syscall_symbol(name)	(&latr_symbol(__x64_sys_##name))
#define latr_syscall(name, ...) ({ \
	const unsigned long __args[6] = { __VA_ARGS__ }; \
	\
	latr_call(__x64_sys_##name)(&(struct pt_regs){ \
		.di = __args[0], .si = __args[1], .dx = __args[2], \
		.r10 = __args[3], .r8 = __args[4], .r9 = __args[5], \
	}); \
})

extern const struct latr_part *latr_part_under_test;
extern struct latr_symbol *const latr_selftest_symbols[];

#endif /* LATR_SELFTEST_H */
