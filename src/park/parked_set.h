/* SPDX-License-Identifier: GPL-2.0 */
/* The folios that may have parked PTEs. parked_set.c says what the set can get wrong. */
#ifndef LATR_PARKED_SET_H
#define LATR_PARKED_SET_H

#include <linux/mm.h>

enum latr_parked {
	LATR_NOT_PARKED,
	LATR_PARKED,
	LATR_TOUCHED,	/* since it was parked; its other PTEs may still be */
	LATR_DOUBTFUL,	/* its frame was parked, most likely for an earlier owner */
};

extern atomic_t latr_nr_parked;

static inline bool latr_parked_none(void)
{
	return !atomic_read(&latr_nr_parked);
}

enum latr_parked latr_parked_state(struct folio *folio);
bool latr_parked_add(struct folio *folio);
void latr_parked_touch(struct folio *folio);
void latr_parked_remove(unsigned long pfn);

/* The next entry from @*cursor on, which starts at 0. Returns false at the end. */
bool latr_parked_next(unsigned long *cursor, unsigned long *pfn, unsigned int *age);

int latr_parked_init(void);
void latr_parked_exit(void);

#endif /* LATR_PARKED_SET_H */
