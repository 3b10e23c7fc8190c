/* SPDX-License-Identifier: GPL-2.0 */
/* The results in words, for every format. The names in this text are raw. */
#ifndef LATRCTL_AB_WORDS_H
#define LATRCTL_AB_WORDS_H

#include "ab/experiment.h"

extern const char *const side_names[NR_SIDES], *const verdict_names[], *const outcome_names[];

/* How a metric's values are printed. */
struct scale {
	double divisor;
	int decimals;
	const char *suffix;
};

struct scale scale_of(const struct metric *metric);
char *describe_subject(const struct experiment *ab);
char *describe_method(const struct experiment *ab);
char *describe_estimate(const struct metric *metric, enum side side);
char *describe_change(const struct metric *metric);
const char *describe_verdict(const struct metric *metric);

#endif /* LATRCTL_AB_WORDS_H */
