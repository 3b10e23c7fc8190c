/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_COMPAT_LOCAL_FLUSH_H
#define LATR_COMPAT_LOCAL_FLUSH_H

#include <linux/mm_types.h>

u64 latr_tlb_flush_locally(struct mm_struct *mm, unsigned long start, unsigned long end,
			   unsigned int stride_shift);
u64 latr_tlb_raise(struct mm_struct *mm);

extern struct latr_symbol *const latr_local_flush_symbols[];

#endif /* LATR_COMPAT_LOCAL_FLUSH_H */
