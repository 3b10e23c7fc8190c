/* SPDX-License-Identifier: GPL-2.0 */
/* How a feature parks folios. park.c defines the term. */
#ifndef LATR_PARK_H
#define LATR_PARK_H

#include <linux/mm.h>

#include "core/part.h"

#define LATR_PARKING_MMS 32

/**
 * struct latr_parking - folios that are parked under one flush for each address space
 * @nr: the address spaces whose epochs it may have left open
 * @spaces: those
 * @spaces.mm: only a key, once published
 * @spaces.epoch: set while we park in it
 * @spaces.parked: whether we did
 * @feature: whose round it is
 * @counter: counts the pages of this round
 * @young_too: whether to park pages that are in use, as migration takes them and reclaim does not
 * @pointless: set on meeting a mapping whose unmap would cause no IPI that is worth saving
 * @address: where the last PTE was parked
 * @gate: for latr_parking_stop()
 *
 * Zeroes make an empty one. A round goes from latr_parking_begin() to
 * latr_parking_publish(); latr_parking_settle() may follow.
 */
struct latr_parking {
	unsigned int nr;
	struct {
		struct mm_struct *mm;
		struct latr_epoch *epoch;
		bool parked;
	} spaces[LATR_PARKING_MMS];
	const struct latr_feature *feature;
	enum latr_stat counter;
	bool young_too, pointless;
	unsigned long address;
	int gate;
};

bool latr_parking_begin(struct latr_parking *parking, const struct latr_feature *feature,
			enum latr_stat counter, bool young_too);
bool latr_park_folio(struct latr_parking *parking, struct folio *folio);
void latr_park_pfn(struct latr_parking *parking, unsigned long pfn);
void latr_parking_publish(struct latr_parking *parking);
bool latr_parking_is_open(const struct latr_parking *parking);
void latr_parking_settle(struct latr_parking *parking);
void latr_parking_stop(void);

bool latr_park_suits(const struct latr_feature *feature, const struct vm_area_struct *vma);
bool latr_parked_is_unreachable(struct folio *folio);

extern struct latr_part latr_park_part;

/* unpark.c */
struct folio *latr_lru_folio_get(unsigned long pfn);

void latr_unpark_later(void);
bool latr_unpark_folio(struct folio *folio);
void latr_unpark_list(struct list_head *folios);
void latr_unpark_all(void);

extern struct latr_symbol *const latr_unpark_symbols[];

#endif /* LATR_PARK_H */
