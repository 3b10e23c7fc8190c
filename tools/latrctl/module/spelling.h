/* SPDX-License-Identifier: GPL-2.0 */
/* Read the path of a cgroup as people type or paste it. */
#ifndef LATRCTL_MODULE_SPELLING_H
#define LATRCTL_MODULE_SPELLING_H

#include "module/pattern.h"

const char *below(const char *directory, const char *path);
const char *read_cgroup_path(const char *text, struct cgroup_path *path);
char *describe_absence(struct cgroup_path path);

#endif /* LATRCTL_MODULE_SPELLING_H */
