/* SPDX-License-Identifier: GPL-2.0 */
/* From the number by which the kernel knows a cgroup to its path. */
#ifndef LATRCTL_TOP_CGROUP_ID_H
#define LATRCTL_TOP_CGROUP_ID_H

char *cgroup_with_id(unsigned long long id);

#endif /* LATRCTL_TOP_CGROUP_ID_H */
