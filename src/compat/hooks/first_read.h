/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Preludes to a read fault on anonymous memory that may have no page yet. One
 * file includes this, defines the two functions below, and lists
 * LATR_FIRST_READ_HOOKS among its symbols.
 *
 * Some compilers inline do_anonymous_page(). Then we hook handle_mm_fault(),
 * which every other fault passes too. Both functions notice a PTE that the
 * prelude has filled, and leave it as it is.
 */
#ifndef LATR_COMPAT_FIRST_READ_H
#define LATR_COMPAT_FIRST_READ_H

#include "compat/hooks/hook.h"

/* The filter. */
static __always_inline bool first_read_concerns_us(struct vm_area_struct *vma, unsigned long address);
/* The prelude, which runs with the VMA locked. */
static void before_first_read(struct vm_area_struct *vma, unsigned long address);

LATR_LEADING(do_anonymous_page, struct vm_fault *fault);
LATR_LEADING(handle_mm_fault, struct vm_area_struct *vma, unsigned long address, unsigned int flags);

static __always_inline bool is_user_read(unsigned int flags)
{
	return (flags & (FAULT_FLAG_WRITE | FAULT_FLAG_USER)) == FAULT_FLAG_USER;
}

static __always_inline bool anonymous_fault_is_read(struct ftrace_regs *regs)
{
	const struct vm_fault *fault = latr_arg(regs, do_anonymous_page, fault);

	return is_user_read(fault->flags) && first_read_concerns_us(fault->vma, fault->address);
}

static void before_anonymous_fault(const struct latr_args_do_anonymous_page *args)
{
	before_first_read(args->fault->vma, args->fault->address);
}

LATR_PRELUDE(do_anonymous_page, anonymous_fault_is_read, before_anonymous_fault, .hot = true,
	     .optional = true, .called_locally = true);

static __always_inline bool any_fault_is_read(struct ftrace_regs *regs)
{
	struct vm_area_struct *vma = latr_arg(regs, handle_mm_fault, vma);

	return is_user_read(latr_arg(regs, handle_mm_fault, flags)) && vma_is_anonymous(vma) &&
	       first_read_concerns_us(vma, latr_arg(regs, handle_mm_fault, address) & PAGE_MASK);
}

static void before_any_fault(const struct latr_args_handle_mm_fault *args)
{
	before_first_read(args->vma, args->address & PAGE_MASK);
}

LATR_PRELUDE(handle_mm_fault, any_fault_is_read, before_any_fault, .hot = true,
	     .unless = &latr_hook(do_anonymous_page));

#define LATR_FIRST_READ_HOOKS	&latr_hook(do_anonymous_page), &latr_hook(handle_mm_fault)

#endif /* LATR_COMPAT_FIRST_READ_H */
