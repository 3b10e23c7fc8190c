// SPDX-License-Identifier: GPL-2.0
/* The making and the end of a process's share. unmaps.h has the overview. */
#include "base/latr.h"

#include "unmap/unmaps.h"

static void init_share(struct latr_share *share)
{
	raw_spin_lock_init(&container_of(share, struct latr_unmaps, share)->spare.lock);
}

static void free_share(struct latr_share *share)
{
	struct latr_unmaps *unmaps = container_of(share, struct latr_unmaps, share);

	WARN_ON(unmaps->spare.table);
	latr_gaps_free(&unmaps->gaps);
}

struct latr_share_kind latr_unmaps_kind = {
	.size = sizeof(struct latr_unmaps),
	.init = init_share,
	.free = free_share,
};
