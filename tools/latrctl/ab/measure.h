/* SPDX-License-Identifier: GPL-2.0 */
/* Measure one run. */
#ifndef LATRCTL_AB_MEASURE_H
#define LATRCTL_AB_MEASURE_H

#include <stdbool.h>

#include "ab/experiment.h"

double now(void);
void watch_interruptions(void);
bool settle(struct experiment *ab, double seconds);
bool measure(struct experiment *ab, enum side side, double values[NR_METRICS]);

#endif /* LATRCTL_AB_MEASURE_H */
