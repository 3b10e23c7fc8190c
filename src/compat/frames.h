/* SPDX-License-Identifier: GPL-2.0 */
/* Taking anonymous folios out of a list that the kernel is about to free, and mapping them again. */
#ifndef LATR_COMPAT_FRAMES_H
#define LATR_COMPAT_FRAMES_H

#include <linux/mm.h>

#include "compat/compat.h"
#include "compat/gather.h"

/* A quick guess, by the first of its pages. */
static __always_inline bool latr_freeing_is_anonymous(const struct latr_freeing *freeing)
{
	return freeing->nr && PageAnon(latr_entry_page(freeing->entries[0]));
}

const char *latr_frames_bypass(void);
bool latr_may_get_middle_sizes(const struct vm_area_struct *vma);
unsigned int latr_frames_pick(struct latr_freeing *freeing, struct folio **stack, unsigned int nr,
			      unsigned int most);
bool latr_vma_prepare(struct vm_area_struct *vma, unsigned int flags);
bool latr_frame_reuse(struct folio *folio, struct vm_area_struct *vma, unsigned long address, pte_t *pte);
unsigned int latr_frames_map_ahead(struct folio **folios, unsigned int nr, struct vm_area_struct *vma,
				   unsigned long address, pte_t *pte);
void latr_frames_free(struct folio **folios, unsigned int nr);

extern struct latr_symbol *const latr_frame_symbols[];

#endif /* LATR_COMPAT_FRAMES_H */
