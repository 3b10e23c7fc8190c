/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Marks on an address space, and the userfaultfds that belong to one.
 *
 * A mark is a bit that x86 leaves unused in the flags of an mm's context. So
 * setting it cannot fail, fork() copies it, exec() drops it, and it outlasts the
 * module.
 */
#ifndef LATR_COMPAT_MARKS_H
#define LATR_COMPAT_MARKS_H

#include <linux/fs.h>
#include <linux/userfaultfd_k.h>

#include "compat/hooks/shape.h"

/* On 6.1 the flags have 16 bits, and later the lowest five are in use. */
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

#if defined(CONFIG_USERFAULTFD) && !defined(LATR_HAVE_USERFAULTFD_CTX)
/* Before 6.9 this is private to fs/userfaultfd.c. */
struct userfaultfd_ctx {
	wait_queue_head_t fault_pending_wqh, fault_wqh, fd_wqh, event_wqh;
	seqcount_spinlock_t refile_seq;
	refcount_t refcount;
	unsigned int flags, features;
	bool released;
	atomic_t mmap_changing;
	struct mm_struct *mm;
};
#endif

#ifdef CONFIG_USERFAULTFD
LATR_LAYOUT(userfaultfd_ctx, LATR_MEMBER(userfaultfd_ctx, struct mm_struct *, mm));
#define LATR_USERFAULTFD_LAYOUT	(&latr_layout_userfaultfd_ctx)
#else
#define LATR_USERFAULTFD_LAYOUT	NULL
#endif

/*
 * The address space that a userfaultfd serves, which need not be the caller's.
 * The layout above is a copy, so use the result only to look up a record.
 */
static inline const struct mm_struct *latr_userfaultfd_mm(const struct file *file)
{
#ifdef CONFIG_USERFAULTFD
	return ((struct userfaultfd_ctx *)file->private_data)->mm;
#else
	return NULL;
#endif
}

#endif /* LATR_COMPAT_MARKS_H */
