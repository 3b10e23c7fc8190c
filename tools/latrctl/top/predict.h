/* SPDX-License-Identifier: GPL-2.0 */
/* Whether latr would remove a shootdown. */
#ifndef LATRCTL_TOP_PREDICT_H
#define LATRCTL_TOP_PREDICT_H

#include "top/cause.h"

struct shootdown {
	enum cause cause;
	const char *stack;
	unsigned int hints;
	unsigned long long flags;	/* the union of the vm_flags of the mappings in the call */
};

struct prediction {
	const char *feature;	/* the one that deals with such shootdowns, or NULL */
	const char *fallback;	/* why it would leave this one to the kernel, or NULL */
};

/* The feature that only those get who name it. */
#define OPT_IN_FEATURE "dontneed"

struct prediction predict(const struct shootdown *shootdown);

#endif /* LATRCTL_TOP_PREDICT_H */
