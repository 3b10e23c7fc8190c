// SPDX-License-Identifier: GPL-2.0
/* The making of a process's share. retained.h has the overview. */
#include "base/latr.h"

#include "zeroes/pieces.h"

/* A purge is lazy until it proves wasteful. A read is not, until writes keep following it. */
static void init_share(struct latr_share *share)
{
	struct latr_zeroes *zeroes = container_of(share, struct latr_zeroes, share);

	zeroes->habits[LATR_FOR_LAZY_FREE].spares_no_fault = true;
	zeroes->habits[LATR_FOR_ZERO_PAGE].unused = LATR_ALL_PAGES;
	latr_survey_again(zeroes);
}

struct latr_share_kind latr_zeroes_kind = {
	.size = sizeof(struct latr_zeroes),
	.has_cpus = true,
	.init = init_share,
};
