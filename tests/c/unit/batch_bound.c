// SPDX-License-Identifier: GPL-2.0
/* No count of pages that writeback has left can lift the bound on a batch. */
#include "kernel.h"

#include <limits.h>

#define pgoff_t unsigned long

#include "features/writeback.h"

int main(void)
{
	CHECK(latr_batch_bound(false, LONG_MAX) == 512 && latr_batch_bound(false, 7) == 7);
	CHECK(latr_batch_bound(false, -1) == 0 && latr_batch_bound(false, LONG_MIN) == 0);
	CHECK(latr_batch_bound(true, -1) == 512 && latr_batch_bound(true, LONG_MAX) == 512);
	return 0;
}
