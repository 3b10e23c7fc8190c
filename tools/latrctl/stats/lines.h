/* SPDX-License-Identifier: GPL-2.0 */
/* The counters as one line for each interval, like vmstat. */
#ifndef LATRCTL_STATS_LINES_H
#define LATRCTL_STATS_LINES_H

#include "module/module.h"

void print_line(const struct counter *counters, unsigned long long shootdowns, double seconds);

#endif /* LATRCTL_STATS_LINES_H */
