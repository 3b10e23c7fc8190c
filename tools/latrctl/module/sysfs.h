/* SPDX-License-Identifier: GPL-2.0 */
/* The module's files. Paths are relative to /sys/kernel/latr, and every failure exits. */
#ifndef LATRCTL_MODULE_SYSFS_H
#define LATRCTL_MODULE_SYSFS_H

#include <stdbool.h>

#include "util/macros.h"

/* One line of a sysfs file. */
struct value {
	char text[512];
};

bool module_loaded(void);
void require_module(void);
struct value sysfs_read(const char *format, ...) PRINTF_LIKE(1);
char *sysfs_read_all(const char *name);
unsigned long long sysfs_number(const char *directory, const char *name);
void sysfs_write(const char *path, const char *text, const char *action);
char **sysfs_list(const char *directory);

#endif /* LATRCTL_MODULE_SYSFS_H */
