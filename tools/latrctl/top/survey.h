/* SPDX-License-Identifier: GPL-2.0 */
/* The shootdowns of one interval, by process and cause. */
#ifndef LATRCTL_TOP_SURVEY_H
#define LATRCTL_TOP_SURVEY_H

#include <stddef.h>

#include "top/cause.h"

/* A shootdown is a flush that interrupted other CPUs, and an IPI is one such CPU. */
struct tally {
	unsigned long long shootdowns, ipis, wait_ns, removable;
};

struct breakdown {
	struct tally all, by_cause[NR_CAUSES];
};

struct sender {
	unsigned int pid;
	char name[16];
	struct breakdown counts;
};

/* What happened in one interval. */
struct survey {
	double seconds;
	struct breakdown counts;
	struct sender *senders;		/* the busiest first */
	size_t nr_senders;
	enum { LATR_ABSENT, LATR_OFF, LATR_ON } latr;
	unsigned long long latr_avoided, latr_sent;
};

#endif /* LATRCTL_TOP_SURVEY_H */
