// SPDX-License-Identifier: GPL-2.0
/*
 * Release retained pages before the kernel takes a reference that outlasts the call.
 *
 * A pipe, a socket or a device that takes a missing page for reading gets the shared zero page,
 * and never sees a later store. One that pins a missing page for writing gets a new, dirty one. A
 * retained page would differ in both, and its release could not free it while they hold it.
 *
 * A short write, as by O_DIRECT or a shared futex, needs no release: it only puts the page to use.
 * But it must leave a mark even if it changes no byte, or the release would map the zero page again.
 */
#include "base/latr.h"

#include "zeroes/pieces.h"

/* With linear address masking, the kernel strips a pointer's tag only after our hook. */
static unsigned long page_of(unsigned long pointer)
{
	return pointer & GENMASK(56, PAGE_SHIFT);
}

static bool is_short_write(unsigned int flags)
{
	return (flags & (FOLL_WRITE | FOLL_LONGTERM)) == FOLL_WRITE;
}

static bool taking_concerns_us(const struct mm_struct *mm, unsigned long start, unsigned long pages)
{
	return latr_may_retain_in(mm, page_of(start), page_of(start) + PFN_PHYS(pages)) && latr_guard(TAKE);
}

static void release_taken(const struct mm_struct *mm, unsigned long start, unsigned long pages)
{
	latr_release_range(mm, page_of(start), page_of(start) + PFN_PHYS(pages));
}

#define HOOK_TAKER(id, space, space_from_regs) \
	static void before_##id(const struct latr_args_##id *args) \
	{ \
		release_taken(space, args->start, args->pages); \
	} \
	static bool id##_needs_release(struct ftrace_regs *regs) \
	{ \
		return !is_short_write(latr_arg(regs, id, flags)) && \
		       taking_concerns_us(space_from_regs, latr_arg(regs, id, start), \
					  latr_arg(regs, id, pages)); \
	} \
	LATR_PRELUDE(id, id##_needs_release, before_##id)

HOOK_TAKER(pin_user_pages, current->mm, current->mm);
HOOK_TAKER(pin_user_pages_remote, args->mm, latr_arg(regs, pin_user_pages_remote, mm));

/* A write fault would have left each of these dirty. One that is lazy-free takes no such fault. */
static void mark_written(struct page **pages, int nr)
{
	while (nr-- > 0 && latr_guard(TAKEN_TO_WRITE)) {
		struct folio *folio = page_folio(pages[nr]);

		if (folio_test_anon(folio) && folio_test_swapbacked(folio) && !folio_test_dirty(folio))
			folio_set_dirty(folio);
	}
}

/* These two look only at the page tables, and dirty nothing by themselves. */
#define HOOK_FAST_TAKER(id) \
	LATR_ORIGINAL(id); \
	static int take_by_##id(unsigned long start, int pages, unsigned int flags, struct page **taken) \
	{ \
		if (!is_short_write(flags)) \
			release_taken(current->mm, start, pages); \
		latr_wrapper_linger(); \
		pages = latr_original(id)(start, pages, flags, taken); \
		if (flags & FOLL_WRITE) \
			mark_written(taken, pages); \
		latr_linger_done(); \
		return pages; \
	} \
	static bool id##_concerns_us(struct ftrace_regs *regs) \
	{ \
		return taking_concerns_us(current->mm, latr_arg(regs, id, start), \
					  latr_arg(regs, id, pages)); \
	} \
	LATR_WRAPPER(id, id##_concerns_us, take_by_##id)

HOOK_FAST_TAKER(get_user_pages_fast);
HOOK_FAST_TAKER(pin_user_pages_fast);

struct latr_symbol *const latr_taker_symbols[] = {
	&latr_hook(get_user_pages_fast),
	&latr_hook(pin_user_pages_fast),
	&latr_hook(pin_user_pages),
	&latr_hook(pin_user_pages_remote),
	NULL
};
