/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_UNPARK_H
#define LATR_UNPARK_H

#include <linux/mm.h>

struct folio *latr_lru_folio_get(unsigned long pfn);

void latr_unpark_later(void);
bool latr_unpark_folio(struct folio *folio);
void latr_unpark_list(struct list_head *folios);
void latr_unpark_all(void);

#endif /* LATR_UNPARK_H */
