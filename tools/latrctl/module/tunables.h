/* SPDX-License-Identifier: GPL-2.0 */
/* The module's settings. */
#ifndef LATRCTL_MODULE_TUNABLES_H
#define LATRCTL_MODULE_TUNABLES_H

/* A file in /sys/kernel/latr, with its range and default. It takes a number, or one of two @words. */
struct tunable {
	const char *name;
	unsigned long min, max, normal;
	const char *words[2];
};

#define NR_TUNABLES 4
extern const struct tunable tunables[NR_TUNABLES];

const char *tunable_text(const struct tunable *tunable, unsigned long value);

#endif /* LATRCTL_MODULE_TUNABLES_H */
