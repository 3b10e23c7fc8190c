/* SPDX-License-Identifier: GPL-2.0 */
/* A fallback is a call that latr leaves to the kernel. These are its reasons, in words. */
#ifndef LATRCTL_TOP_REASONS_H
#define LATRCTL_TOP_REASONS_H

struct reason {
	const char *name;	/* of the module's counter, without "fallback_" */
	const char *why;	/* completes "because" */
	const char *cure;	/* a sentence, or NULL if there is none */
};

const struct reason *find_reason(const char *name);

#endif /* LATRCTL_TOP_REASONS_H */
