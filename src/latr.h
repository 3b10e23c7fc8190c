/* SPDX-License-Identifier: GPL-2.0 */
/* Included first by every file: features, control and errors. */
#ifndef LATR_H
#define LATR_H

#define pr_fmt(fmt) "latr: " fmt

#include <linux/mutex.h>
#include <linux/printk.h>
#include <linux/types.h>

#include "compat/compat.h"
#include "guards.h"

#define LATR_MESSAGE_SIZE 256

/**
 * struct latr_feature - one kind of shootdown that latr can avoid
 * @name: its name in sysfs
 * @symbols: NULL-terminated list of the tables of its hooks and imports
 * @bypass: says why it cannot work on this machine, or returns NULL
 * @start: called with the hooks attached; proves that they work, and begins
 * @stop: stops and leaves nothing pending, so that the hooks can go
 * @on: whether it is running
 * @refusal: why it is unsupported, or empty
 */
struct latr_feature {
	const char *name;
	struct latr_symbol *const *const *symbols;
	const char *(*bypass)(void);
	int (*start)(void);
	void (*stop)(void);
	bool on;
	char refusal[LATR_MESSAGE_SIZE];
};

extern struct latr_feature latr_munmap_feature;
extern struct latr_feature *const latr_features[];

/* Serialises every change of settings, and protects latr_error. */
extern struct mutex latr_control_lock;
extern char latr_error[LATR_MESSAGE_SIZE];

__printf(2, 3) int latr_fail(int error, const char *format, ...);

bool latr_enabled(void);
int latr_set_enabled(bool on);
int latr_set_feature(struct latr_feature *feature, bool on);

int latr_sysfs_init(void);
void latr_sysfs_exit(void);
void latr_debugfs_init(void);
void latr_debugfs_exit(void);

#endif /* LATR_H */
