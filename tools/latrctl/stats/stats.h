/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl stats. */
#ifndef LATRCTL_STATS_STATS_H
#define LATRCTL_STATS_STATS_H

#include "util/util.h"

extern const struct command stats_command;

#endif /* LATRCTL_STATS_STATS_H */
