/* SPDX-License-Identifier: GPL-2.0 */
/* The module's numeric settings. */
#ifndef LATRCTL_MODULE_TUNABLES_H
#define LATRCTL_MODULE_TUNABLES_H

/* A number in /sys/kernel/latr, with the module's own range and default. */
struct tunable {
	const char *name;
	unsigned long min, max, normal;
};

#define NR_TUNABLES 3
extern const struct tunable tunables[NR_TUNABLES];

#endif /* LATRCTL_MODULE_TUNABLES_H */
