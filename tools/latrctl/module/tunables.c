// SPDX-License-Identifier: GPL-2.0
/* The module's numeric settings. The ranges and defaults are those of src/. */
#include "module/tunables.h"

const struct tunable tunables[NR_TUNABLES] = {
	{ "budget_kb", 16, 1048576, 4096 },
	{ "deadline_ms", 0, 10000, 40 },
	{ "dontneed_max_kb", 4, 1048576, 2048 },
};
