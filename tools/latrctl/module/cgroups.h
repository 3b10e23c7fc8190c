/* SPDX-License-Identifier: GPL-2.0 */
/* The cgroups that this machine has now. Paths are as in /proc/PID/cgroup. */
#ifndef LATRCTL_MODULE_CGROUPS_H
#define LATRCTL_MODULE_CGROUPS_H

#include <stdbool.h>
#include <stddef.h>

#include "module/pattern.h"

#define USUAL_CGROUP_MOUNT "/sys/fs/cgroup"

struct cgroups {
	size_t count;
	char **at;
};

const char *cgroup_mount(void);
bool sees_all_cgroups(void);
bool cgroup_exists(const char *cgroup);
struct cgroups find_cgroups(struct cgroup_path path);
const char *find_similar_cgroup(const char *path);
size_t count_processes(const char *cgroup);

#endif /* LATRCTL_MODULE_CGROUPS_H */
