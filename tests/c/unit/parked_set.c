// SPDX-License-Identifier: GPL-2.0
/*
 * The set of parked folios against an array. The set may refuse a folio, but must remember
 * each that it has taken, or that folio's PTEs would never be restored.
 */
#include "kernel.h"

#include "park/parked_set.c"

/* More than fit. */
#define FRAMES 12000

static enum latr_parked states[FRAMES];

static void check_walk(void)
{
	unsigned long cursor = 0, pfn;
	int expected = 0, walked = 0;
	unsigned int age;

	for (pfn = 0; pfn < FRAMES; pfn++)
		expected += states[pfn] != LATR_NOT_PARKED;
	for (; latr_parked_next(&cursor, &pfn, &age); walked++)
		CHECK(states[pfn] != LATR_NOT_PARKED);
	CHECK(walked == expected && latr_nr_parked == expected);
}

int main(void)
{
	int refused = 0;

	CHECK(!latr_parked_init());
	for (int step = 0; step < 200000; step++) {
		struct folio folio = { .pfn = below(FRAMES) }, next_owner = { .index = 1, .pfn = folio.pfn };
		enum latr_parked *state = &states[folio.pfn];
		unsigned long choice = below(4);

		if (choice == 0) {
			latr_parked_remove(folio.pfn);
			*state = LATR_NOT_PARKED;
		} else if (choice == 1) {
			latr_parked_touch(&folio);
			*state = *state == LATR_NOT_PARKED ? *state : LATR_TOUCHED;
		} else if (latr_parked_add(&folio)) {
			*state = LATR_PARKED;
		} else {
			refused++;
		}
		CHECK(latr_parked_state(&folio) == *state);
		CHECK(latr_parked_state(&next_owner) == (*state ? LATR_DOUBTFUL : LATR_NOT_PARKED));
		if (step % 1000 == 0)
			check_walk();
	}
	CHECK(refused);
	latr_parked_exit();
	return 0;
}
