/* SPDX-License-Identifier: GPL-2.0 */
/* The module's counters, whichever it has. */
#ifndef LATRCTL_MODULE_COUNTERS_H
#define LATRCTL_MODULE_COUNTERS_H

#include <stdbool.h>

/* A list of these ends with one that has no name. */
struct counter {
	const char *name;
	unsigned long long total;
	unsigned long long shown;	/* the rise since the sample before, or a gauge's value */
};

bool is_gauge(const char *name);
struct counter *list_counters(void);
void sample_counters(struct counter *counters);

#endif /* LATRCTL_MODULE_COUNTERS_H */
