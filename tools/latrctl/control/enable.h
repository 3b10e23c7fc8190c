/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl enable and disable. */
#ifndef LATRCTL_CONTROL_ENABLE_H
#define LATRCTL_CONTROL_ENABLE_H

#include "util/util.h"

extern const struct command enable_command, disable_command;

#endif /* LATRCTL_CONTROL_ENABLE_H */
