// SPDX-License-Identifier: GPL-2.0
/*
 * Release retained pages before the kernel takes a reference that outlasts the call.
 *
 * A pipe, a socket or a device that takes a missing page for reading gets the shared zero page,
 * and never sees a later store. One that pins a missing page for writing gets a new, dirty one. A
 * retained page would differ in both, and its release could not free it while they hold it.
 *
 * A short write, as by O_DIRECT or a futex, needs no release: it only puts the page to use.
 */
#include "base/latr.h"

#include "zeroes/pieces.h"

static bool taking_concerns_us(const struct mm_struct *mm, unsigned long start, unsigned long pages,
			       unsigned int flags)
{
	return (flags & (FOLL_WRITE | FOLL_LONGTERM)) != FOLL_WRITE &&
	       latr_may_retain_in(mm, start, start + PFN_PHYS(pages)) && latr_guard(TAKE);
}

static void release_taken(const struct mm_struct *mm, unsigned long start, unsigned long pages)
{
	latr_release_range(mm, start & PAGE_MASK, (start & PAGE_MASK) + PFN_PHYS(pages));
}

#define HOOK_TAKER(id, space, space_from_regs) \
	static void before_##id(const struct latr_args_##id *args) \
	{ \
		release_taken(space, args->start, args->pages); \
	} \
	static bool id##_needs_release(struct ftrace_regs *regs) \
	{ \
		return taking_concerns_us(space_from_regs, latr_arg(regs, id, start), \
					  latr_arg(regs, id, pages), latr_arg(regs, id, flags)); \
	} \
	LATR_PRELUDE(id, id##_needs_release, before_##id)

HOOK_TAKER(get_user_pages_fast, current->mm, current->mm);
HOOK_TAKER(pin_user_pages_fast, current->mm, current->mm);
HOOK_TAKER(pin_user_pages, current->mm, current->mm);
HOOK_TAKER(pin_user_pages_remote, args->mm, latr_arg(regs, pin_user_pages_remote, mm));

struct latr_symbol *const latr_taker_symbols[] = {
	&latr_hook(get_user_pages_fast),
	&latr_hook(pin_user_pages_fast),
	&latr_hook(pin_user_pages),
	&latr_hook(pin_user_pages_remote),
	NULL
};
