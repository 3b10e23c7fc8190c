// SPDX-License-Identifier: GPL-2.0
/* The module's settings. The ranges and defaults are those of src/. */
#include "module/tunables.h"
#include "util/output.h"

const struct tunable tunables[NR_TUNABLES] = {
	{ "budget_kb", 16, 1048576, 4096, {} },
	{ "deadline_ms", 0, 10000, 40, {} },
	{ "dontneed_max_kb", 4, 1048576, 2048, {} },
	{ "policy", 0, 1, 0, { "auto", "always" } },
};

/* As in sysfs and in the configuration file. */
const char *tunable_text(const struct tunable *tunable, unsigned long value)
{
	return tunable->words[0] ? tunable->words[value] : text_of("%lu", value);
}
