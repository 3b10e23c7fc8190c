/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl apply. */
#ifndef LATRCTL_CONTROL_APPLY_H
#define LATRCTL_CONTROL_APPLY_H

#include "util/util.h"

extern const struct command apply_command;

#endif /* LATRCTL_CONTROL_APPLY_H */
