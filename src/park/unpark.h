/* SPDX-License-Identifier: GPL-2.0 */
/* unpark.c defines the term. */
#ifndef LATR_UNPARK_H
#define LATR_UNPARK_H

#include <linux/mm.h>

#include "core/selftest.h"

#include "core/part.h"

struct folio *latr_lru_folio_get(unsigned long pfn);

void latr_unpark_later(void);
bool latr_unpark_folio(struct folio *folio);
void latr_unpark_list(struct list_head *folios);
void latr_unpark_all(void);

extern struct latr_symbol *const latr_unpark_symbols[];
extern struct latr_counter latr_pages_unparked;
extern const struct latr_check latr_park_checks[];

#endif /* LATR_UNPARK_H */
