/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_RECYCLE_H
#define LATR_RECYCLE_H

#include <linux/mm.h>

struct latr_unmap;

/* Whether MAP_FPR is honoured, and unmaps may be recycled. */
extern bool latr_recycling;

bool latr_called_with_map_fpr(void);
bool latr_recycle_accepts(const struct latr_unmap *unmap);

/* Whether the mapping of @file that this task is making has opted in. */
static inline bool latr_recycle_requested(const struct file *file)
{
	return READ_ONCE(latr_recycling) && file && S_ISREG(file_inode(file)->i_mode) &&
	       (latr_called_with_map_fpr() || !latr_guard(RECYCLE_OPT_IN));
}

static inline bool latr_recycle_wanted(const struct vm_area_struct *vma)
{
	return READ_ONCE(latr_recycling) && (vma->vm_flags & LATR_VM_RECYCLE);
}

#endif /* LATR_RECYCLE_H */
