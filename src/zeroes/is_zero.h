/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_IS_ZERO_H
#define LATR_IS_ZERO_H

#include <linux/mm.h>

bool latr_page_is_zero(struct page *page);

#endif /* LATR_IS_ZERO_H */
