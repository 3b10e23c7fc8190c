/* SPDX-License-Identifier: GPL-2.0 */
/* How a part books the pages that it holds. It also lists latr_pressure_part among its needs. */
#ifndef LATR_BOOKS_H
#define LATR_BOOKS_H

#include "core/drain/drain.h"

extern struct latr_part latr_pressure_part;

bool latr_book(struct folio *folio);
bool latr_book_unmap(const struct latr_held *held, const struct address_space *mapping);
bool latr_cgroup_is_booked(struct mem_cgroup *memcg);

int latr_books_open(void);
void latr_books_close(void);

#endif /* LATR_BOOKS_H */
