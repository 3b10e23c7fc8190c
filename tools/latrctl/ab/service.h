/* SPDX-License-Identifier: GPL-2.0 */
/* What a running service uses. */
#ifndef LATRCTL_AB_SERVICE_H
#define LATRCTL_AB_SERVICE_H

#include <stddef.h>
#include <sys/types.h>

#include "module/module.h"

struct members {
	pid_t *pids;
	size_t count;
};

void list_members(const struct target *target, struct members *members);
double service_cpu_seconds(const struct target *target, const struct members *members);
double service_rss_bytes(const struct members *members);

#endif /* LATRCTL_AB_SERVICE_H */
