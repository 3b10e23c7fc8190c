/* SPDX-License-Identifier: GPL-2.0 */
/* The three forms of unmap_vmas(), and one view of what they are given. */
#ifndef LATR_COMPAT_UNMAP_H
#define LATR_COMPAT_UNMAP_H

#include "compat/hooks/prototypes.h"
#include "compat/mm/vmas.h"

#if defined(LATR_HAVE_UNMAP_TREE)

#define LATR_UNMAP_PARAMS \
	struct mmu_gather *tlb, struct maple_tree *tree, \
	struct vm_area_struct *first, unsigned long start, unsigned long end
#define LATR_UNMAP_ARGS		tlb, tree, first, start, end
#define LATR_UNMAP_VIEW(arg)	{ arg(tree), arg(first), arg(start), arg(end) }

static_assert(__same_type(unmap_vmas, void (LATR_UNMAP_PARAMS)));

#elif defined(LATR_HAVE_UNMAP_STATE)

#define LATR_UNMAP_PARAMS \
	struct mmu_gather *tlb, struct ma_state *mas, \
	struct vm_area_struct *first, unsigned long start, unsigned long end, \
	unsigned long tree_end, bool write_locked
#define LATR_UNMAP_ARGS		tlb, mas, first, start, end, tree_end, write_locked
#define LATR_UNMAP_VIEW(arg)	{ arg(mas)->tree, arg(first), arg(start), arg(end) }

#else

#define LATR_PRIVATE_UNMAP_DESC

/* The start of a structure that is private to mm/vma.h. See unmap_layout.c. */
struct unmap_desc {
	struct ma_state *mas;
	struct vm_area_struct *first;
	unsigned long pg_start, pg_end;
	unsigned long vma_start, vma_end;
};

LATR_LAYOUT(unmap_desc, LATR_MEMBER(unmap_desc, struct ma_state *, mas),
	    LATR_MEMBER(unmap_desc, struct vm_area_struct *, first),
	    LATR_MEMBER(unmap_desc, unsigned long, vma_start),
	    LATR_MEMBER(unmap_desc, unsigned long, vma_end));

#define LATR_UNMAP_PARAMS	struct mmu_gather *tlb, struct unmap_desc *desc
#define LATR_UNMAP_ARGS		tlb, desc
#define LATR_UNMAP_VIEW(arg) \
	{ arg(desc)->mas->tree, arg(desc)->first, arg(desc)->vma_start, arg(desc)->vma_end }

#endif

LATR_PROTOTYPE(unmap_vmas, void, LATR_UNMAP_PARAMS);

/* The view in a function that has LATR_UNMAP_PARAMS. */
#define LATR_UNMAP_PARAM(name)	(name)
#define latr_unmap_from_params()	((struct latr_unmap)LATR_UNMAP_VIEW(LATR_UNMAP_PARAM))

/* The view on entry to unmap_vmas(). */
static __always_inline struct latr_unmap latr_unmap_from_regs(struct ftrace_regs *regs)
{
#define LATR_UNMAP_REGISTER(name) latr_arg(regs, unmap_vmas, name)
	return (struct latr_unmap)LATR_UNMAP_VIEW(LATR_UNMAP_REGISTER);
}

#ifdef LATR_PRIVATE_UNMAP_DESC
#define LATR_UNMAP_LAYOUT			(&latr_layout_unmap_desc)
void latr_unmap_layout_watch(unsigned long start, unsigned long length);
bool latr_unmap_layout_fits(void);
#else
#define LATR_UNMAP_LAYOUT			NULL
#define latr_unmap_layout_watch(start, length)	((void)0)
#define latr_unmap_layout_fits()		true
#endif

#endif /* LATR_COMPAT_UNMAP_H */
