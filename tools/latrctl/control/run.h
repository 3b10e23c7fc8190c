/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl run. */
#ifndef LATRCTL_CONTROL_RUN_H
#define LATRCTL_CONTROL_RUN_H

#include "util/util.h"

extern const struct command run_command;

#endif /* LATRCTL_CONTROL_RUN_H */
