/* SPDX-License-Identifier: GPL-2.0 */
/* The forms of latrctl stats that have a file of their own. */
#ifndef LATRCTL_STATS_H
#define LATRCTL_STATS_H

#include "module/module.h"

void print_line(const struct counter *counters, unsigned long long shootdowns, double seconds);
void print_prometheus(FILE *file);

#endif /* LATRCTL_STATS_H */
