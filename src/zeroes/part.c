// SPDX-License-Identifier: GPL-2.0
/* The mechanism of retained pages as a part. retained.h has the overview. */
#include "base/latr.h"

#include "compat/mm/anon.h"
#include "core/drain/books.h"
#include "zeroes/pieces.h"

static int start_zeroes(void)
{
	struct latr_mm *record;

	/* Whatever the processes have done while our hooks were off, we have not seen. */
	rcu_read_lock();
	latr_for_each_record(record) {
		struct latr_zeroes *zeroes = latr_share_of(record, &latr_zeroes_kind);

		if (zeroes)
			latr_survey_again(zeroes);
	}
	rcu_read_unlock();
	return latr_retained_start();
}

struct latr_part latr_zeroes_part = {
	.needs = LATR_NEEDS(&latr_pressure_part),
	.hooks = LATR_TABLES(latr_release_first_symbols, latr_watcher_symbols, latr_taker_symbols,
			     latr_move_symbols, latr_release_symbols, latr_anon_symbols,
			     latr_zeroes_check_symbols),
	.checks = latr_zeroes_checks,
	.share = &latr_zeroes_kind,
	.init = latr_retained_init,
	.start = start_zeroes,
	.stop = latr_retained_stop,
	.holds = latr_retained_hold,
	.drain = latr_retained_drain,
};
