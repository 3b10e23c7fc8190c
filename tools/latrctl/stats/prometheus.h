/* SPDX-License-Identifier: GPL-2.0 */
/* The module's counters and settings, in Prometheus's text format. */
#ifndef LATRCTL_STATS_PROMETHEUS_H
#define LATRCTL_STATS_PROMETHEUS_H

#include <stdio.h>

void print_prometheus(FILE *file);

#endif /* LATRCTL_STATS_PROMETHEUS_H */
