/* SPDX-License-Identifier: GPL-2.0 */
/* The trees that hold a process's VMAs. */
#ifndef LATR_COMPAT_VMAS_H
#define LATR_COMPAT_VMAS_H

#include <linux/mm.h>

/**
 * struct latr_unmap - what one call of unmap_vmas() takes away
 * @vmas: under munmap(), exactly the VMAs that were detached
 * @first: the lowest of them
 * @start: the first address, which may lie in a hole
 * @end: the first address after the range
 */
struct latr_unmap {
	struct maple_tree *vmas;
	struct vm_area_struct *first;
	unsigned long start, end;
};

static inline bool latr_unmap_is_of_one_vma(const struct latr_unmap *unmap)
{
	return unmap->first->vm_end >= unmap->end;
}

#define latr_for_each_unmapped(vma, unmap) \
	for (unsigned long __index = 0; ((vma) = mt_find((unmap)->vmas, &__index, ULONG_MAX));)

#define latr_for_each_vma(vma, mm) \
	for (VMA_ITERATOR(__place, mm, 0); ((vma) = vma_next(&__place));)

/*
 * If @start up to @top is free, the start of the VMA above, unless that is a stack; else 0.
 * The page at @top must be free too, for the gap that a shadow stack keeps.
 */
static inline unsigned long latr_vacant_until(struct mm_struct *mm, unsigned long start,
					      unsigned long top)
{
	MA_STATE(place, &mm->mm_mt, start, start);
	const struct vm_area_struct *next;

	mmap_assert_write_locked(mm);
	next = mas_find(&place, ULONG_MAX);
	return next && next->vm_start > top && !(next->vm_flags & VM_GROWSDOWN) ? next->vm_start : 0;
}

/* The highest VMA that overlaps @start up to @end, or NULL. */
static inline struct vm_area_struct *latr_highest_vma(struct mm_struct *mm, unsigned long start,
						      unsigned long end)
{
	struct vm_area_struct *vma = vma_lookup(mm, end - 1) ?: mt_prev(&mm->mm_mt, end - 1, 0);

	return vma && vma->vm_end > start ? vma : NULL;
}

#endif /* LATR_COMPAT_VMAS_H */
