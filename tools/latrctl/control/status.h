/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl status. */
#ifndef LATRCTL_CONTROL_STATUS_H
#define LATRCTL_CONTROL_STATUS_H

#include "util/util.h"

extern const struct command status_command;

/* What is on and for whom, as a command shows it after a change. */
void print_outcome(void);

#endif /* LATRCTL_CONTROL_STATUS_H */
