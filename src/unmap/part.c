// SPDX-License-Identifier: GPL-2.0
/* The unmap mechanism as a part. unmaps.h has the overview. */
#include "base/latr.h"

#include "core/drain/books.h"
#include "core/drain/triggers.h"
#include "unmap/pieces.h"
#include "unmap/unmaps.h"

/* No unmap was seen while the mechanism was off, so any fence may be gone. */
static int forget_fences(void)
{
	struct latr_mm *record;

	rcu_read_lock();
	latr_for_each_record(record) {
		struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);

		if (unmaps)
			WRITE_ONCE(unmaps->fence, 0);
	}
	rcu_read_unlock();
	return 0;
}

/* This check must pass before the hooks are attached, so it is a part of its own. */
static struct latr_part layout_part = { .checks = latr_unmap_layout_checks };

struct latr_part latr_unmap_part = {
	.needs = LATR_NEEDS(&layout_part, &latr_pressure_part, &latr_moves_part),
	.hooks = LATR_TABLES(latr_mark_symbols, latr_backstop_symbols, latr_steering_symbols,
			     latr_gap_symbols, latr_spare_symbols, latr_gather_symbols,
			     latr_barrier_symbols, latr_file_symbols, latr_frame_symbols,
			     latr_unmap_check_symbols),
	.counters = LATR_COUNTERS(&latr_steered, &latr_tables_reused),
	.checks = latr_unmap_checks,
	.share = &latr_unmaps_kind,
	.bypass = latr_platform_flush_bypass,
	.start = forget_fences,
};
