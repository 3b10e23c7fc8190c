// SPDX-License-Identifier: GPL-2.0
/* Sample the module's counters. */
#include <stdlib.h>
#include <string.h>

#include "module/counters.h"
#include "module/sysfs.h"
#include "util/output.h"

/* These describe the present moment, so an interval does not subtract them. */
bool is_gauge(const char *name)
{
	size_t length = strlen(name);

	return !strcmp(name, "pending_states") ||
	       (length > 6 && !strcmp(name + length - 6, "_bytes"));
}

struct counter *list_counters(void)
{
	char **names = sysfs_list("stats");
	struct counter *counters;
	size_t count = 0;

	while (names[count])
		count++;
	counters = must(calloc(count + 1, sizeof(*counters)));
	while (count--)
		counters[count].name = names[count];
	return counters;
}

void sample_counters(struct counter *counter)
{
	for (; counter->name; counter++) {
		unsigned long long now = sysfs_number("stats", counter->name);
		/* A counter falls only if the module was loaded again. */
		bool absolute = is_gauge(counter->name) || now < counter->total;

		counter->shown = absolute ? now : now - counter->total;
		counter->total = now;
	}
}
