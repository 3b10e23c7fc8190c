/* SPDX-License-Identifier: GPL-2.0 */
/* An address space: the trees that hold its VMAs, and the marks that latr leaves on it. */
#ifndef LATR_COMPAT_SPACE_H
#define LATR_COMPAT_SPACE_H

#include <linux/mm.h>

/**
 * struct latr_unmap - what one call of unmap_vmas() takes away
 * @gather: where the kernel collects the pages, to free them after its flush
 * @vmas: under munmap(), exactly the VMAs that were detached
 * @first: the lowest of them
 * @start: the first address, which may lie in a hole
 * @end: the first address after the range
 */
struct latr_unmap {
	struct mmu_gather *gather;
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

/*
 * A mark is a bit that x86 leaves unused in the flags of an mm's context. So setting it cannot
 * fail, fork() copies it, exec() drops it, and it outlasts the module.
 *
 * On 6.1 the flags have 16 bits, and later the lowest five are in use.
 */
enum latr_mm_mark {
	LATR_MM_HINT = 14,	/* lets a filter skip the search for a record */
	LATR_MM_WATCHED = 15,
};

static __always_inline bool latr_mm_has(const struct mm_struct *mm, enum latr_mm_mark mark)
{
	return READ_ONCE(mm->context.flags) & BIT(mark);
}

/* A full barrier. Only exec() writes these flags without an atomic operation. */
static __always_inline void latr_mm_set(struct mm_struct *mm, enum latr_mm_mark mark)
{
	asm volatile(LOCK_PREFIX "orb %1, %0" : "+m" (((u8 *)&mm->context.flags)[mark / 8])
		     : "iq" ((u8)BIT(mark % 8)) : "memory");
}

static __always_inline void latr_mm_clear(struct mm_struct *mm, enum latr_mm_mark mark)
{
	asm volatile(LOCK_PREFIX "andb %1, %0" : "+m" (((u8 *)&mm->context.flags)[mark / 8])
		     : "iq" ((u8)~BIT(mark % 8)) : "memory");
}

#endif /* LATR_COMPAT_SPACE_H */
