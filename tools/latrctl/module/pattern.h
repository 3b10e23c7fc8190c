/* SPDX-License-Identifier: GPL-2.0 */
/* The paths of cgroups, with and without wildcards. Nothing here looks at the machine. */
#ifndef LATRCTL_MODULE_PATTERN_H
#define LATRCTL_MODULE_PATTERN_H

#include <stdbool.h>

/* "/" or "/a/b", as in /proc/PID/cgroup. Wildcards count in it only if it is a @pattern. */
struct cgroup_path {
	const char *text;
	bool pattern;
};

bool has_wildcard(const char *text);
const char *pattern_flaw(const char *text);
bool name_fits(const char *wanted, bool pattern, const char *name);
bool path_covers(struct cgroup_path outer, struct cgroup_path inner);
bool paths_may_overlap(struct cgroup_path a, struct cgroup_path b);

#endif /* LATRCTL_MODULE_PATTERN_H */
