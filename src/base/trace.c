// SPDX-License-Identifier: GPL-2.0
/* The tracepoints, and the counters that fire one with their reason. */
#include "base/latr.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"

/* Record that a call takes the kernel's own path, and why. */
void latr_fall_back(enum latr_stat reason)
{
	if (reason == LATR_NOT_OURS)
		return;
	latr_count(reason);
	trace_latr_fallback(reason);
}

/* Record a flush that latr needed after all, unless it interrupts no other CPU. */
void latr_count_force(enum latr_stat reason, unsigned int ipis)
{
	if (!ipis)
		return;
	latr_count(reason);
	latr_count_many(LATR_IPIS_SENT, ipis);
	trace_latr_force(reason);
}
