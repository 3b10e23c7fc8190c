/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a page holds only zeroes. This is most of a release's work. */
#ifndef LATR_IS_ZERO_H
#define LATR_IS_ZERO_H

#include <linux/mm.h>

/* A read of a poisoned page would be a machine check in the kernel, so that never counts as zero. */
static inline bool latr_page_is_zero(struct page *page)
{
	const unsigned long *word = page_address(page), *end = word + PAGE_SIZE / sizeof(*word);

	if ((PageHWPoison(page) && latr_guard(POISON)) || READ_ONCE(*word))
		return false;
	/* memchr_inv() would branch on every word. */
	for (; word < end; word += 8)
		if (word[0] | word[1] | word[2] | word[3] | word[4] | word[5] | word[6] | word[7])
			return false;
	return true;
}

#endif /* LATR_IS_ZERO_H */
