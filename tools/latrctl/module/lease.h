/* SPDX-License-Identifier: GPL-2.0 */
/* A lease is a scope that the module ends when its file is closed. */
#ifndef LATRCTL_MODULE_LEASE_H
#define LATRCTL_MODULE_LEASE_H

#include <stdbool.h>

#include "module/scope.h"

bool may_lease(void);
int open_lease(const char *action);
void lock_settings(const char *action);
const char *write_lease(int lease, const struct scope *scope);
const char *lease_trouble(int lease);

#endif /* LATRCTL_MODULE_LEASE_H */
