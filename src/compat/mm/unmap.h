/* SPDX-License-Identifier: GPL-2.0 */
/* The three forms of unmap_vmas(), and one view of what they are given. */
#ifndef LATR_COMPAT_UNMAP_H
#define LATR_COMPAT_UNMAP_H

#include <linux/mm.h>
#include <linux/uaccess.h>

/* Under munmap(), @vmas holds exactly the VMAs that were detached. */
struct latr_unmap {
	struct maple_tree *vmas;
	struct vm_area_struct *first;
	unsigned long start, end;
};

#if defined(LATR_HAVE_UNMAP_TREE)

#define LATR_UNMAP_PARAMS \
	struct mmu_gather *tlb, struct maple_tree *tree, \
	struct vm_area_struct *first, unsigned long start, unsigned long end
#define LATR_UNMAP_ARGS	tlb, tree, first, start, end
#define LATR_UNMAP_VIEW(proven)	{ tree, first, start, end }
#define LATR_UNMAP_TREE(arg)	((struct maple_tree *)(arg))

static_assert(__same_type(unmap_vmas, void (LATR_UNMAP_PARAMS)));

#elif defined(LATR_HAVE_UNMAP_STATE)

#define LATR_UNMAP_PARAMS \
	struct mmu_gather *tlb, struct ma_state *mas, \
	struct vm_area_struct *first, unsigned long start, unsigned long end, \
	unsigned long tree_end, bool write_locked
#define LATR_UNMAP_ARGS	tlb, mas, first, start, end, tree_end, write_locked
#define LATR_UNMAP_VIEW(proven)	{ mas->tree, first, start, end }
#define LATR_UNMAP_TREE(arg)	(((struct ma_state *)(arg))->tree)

static_assert(__same_type(unmap_vmas, void (LATR_UNMAP_PARAMS)));

#else

/*
 * The start of struct unmap_desc, which is private to mm/vma.h. The self-test
 * checks each field that we read against a known munmap() before any other
 * is marked, and a wrong layout must survive until then: hence the careful reads.
 */
struct latr_unmap_desc {
	struct ma_state *mas;
	struct vm_area_struct *first;
	unsigned long floor, ceiling;
	unsigned long start, end;
};

static __always_inline struct latr_unmap latr_unmap_view(const struct latr_unmap_desc *desc,
							 bool proven)
{
	struct latr_unmap view = { NULL, desc->first, desc->start, desc->end };
	unsigned long start;

	if (likely(proven))
		view.vmas = desc->mas->tree;
	else if (get_kernel_nofault(view.vmas, &desc->mas->tree) ||
		 get_kernel_nofault(start, &desc->first->vm_start) || start >= view.end)
		view.first = NULL;
	return view;
}

#define LATR_UNMAP_PARAMS	struct mmu_gather *tlb, struct latr_unmap_desc *desc
#define LATR_UNMAP_ARGS		tlb, desc
#define LATR_UNMAP_VIEW(proven)	latr_unmap_view(desc, proven)

#endif

/* The same view, on entry to unmap_vmas(). */
static __always_inline struct latr_unmap latr_unmap_from_regs(struct ftrace_regs *regs, bool proven)
{
#ifdef LATR_UNMAP_TREE
	return (struct latr_unmap){ LATR_UNMAP_TREE(latr_arg(regs, 1)), (void *)latr_arg(regs, 2),
				    latr_arg(regs, 3), latr_arg(regs, 4) };
#else
	return latr_unmap_view((void *)latr_arg(regs, 1), proven);
#endif
}

#endif /* LATR_COMPAT_UNMAP_H */
