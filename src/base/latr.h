/* SPDX-License-Identifier: GPL-2.0 */
/* Included first by every file: features, control and errors. */
#ifndef LATR_H
#define LATR_H

#define pr_fmt(fmt) "latr: " fmt

#include <linux/mutex.h>
#include <linux/printk.h>
#include <linux/types.h>

#include "compat/compat.h"
#include "base/guards.h"

#define LATR_MESSAGE_SIZE 256

/* Flags that change nothing about who owns a VMA's pages. Any other means stock. */
#define LATR_PLAIN_VM_FLAGS \
	(VM_ACCESS_FLAGS | VM_SHARED | VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC | VM_MAYSHARE | \
	 VM_GROWSDOWN | VM_LOCKED | VM_LOCKONFAULT | VM_SEQ_READ | VM_RAND_READ | VM_DONTCOPY | \
	 VM_ACCOUNT | VM_NORESERVE | VM_WIPEONFORK | VM_DONTDUMP | VM_SOFTDIRTY | VM_HUGEPAGE | \
	 VM_NOHUGEPAGE | VM_MERGEABLE | LATR_VM_RECYCLE)

/**
 * struct latr_feature - one kind of shootdown that latr can avoid
 * @name: its name in sysfs
 * @note: what it leaves to this kernel, or NULL
 * @hooks: its hooks and imports
 * @base: those that it shares with other features, or NULL
 * @bypass: says why it cannot work on this machine, or returns NULL
 * @start: called with the hooks attached; proves that they work, and begins
 * @stop: stops and leaves nothing pending, so that the hooks can go
 * @shed: gives back the memory that it keeps outside the rings, if it keeps any.
 *	Without @wait it passes over what another task is using. Returns whether there was any
 * @opt_in: whether it stays off unless it is asked for by name
 * @on: whether it is running
 * @refusal: why it is unsupported, or empty
 */
struct latr_feature {
	const char *name;
	const char *note;
	struct latr_hooks *hooks, *base;
	const char *(*bypass)(void);
	int (*start)(void);
	void (*stop)(void);
	bool (*shed)(bool wait);
	bool opt_in;
	bool on;
	char refusal[LATR_MESSAGE_SIZE];
};

extern struct latr_feature latr_munmap_feature, latr_dontneed_feature;
extern struct latr_feature latr_numa_feature, latr_reclaim_feature, latr_migrate_feature;
extern struct latr_feature latr_recycle_feature;
extern struct latr_feature *const latr_features[];

/* Serialises every change of settings, and protects latr_error. */
extern struct mutex latr_control_lock;
extern char latr_error[LATR_MESSAGE_SIZE];

__printf(2, 3) int latr_fail(int error, const char *format, ...);

bool latr_enabled(void);
unsigned long latr_running_features(void);
int latr_run_features(unsigned long wanted);
bool latr_features_shed(bool wait);

void latr_reclaim_init(void);
int latr_sysfs_init(void);
void latr_sysfs_exit(void);
void latr_debugfs_init(void);
void latr_debugfs_exit(void);

#endif /* LATR_H */
