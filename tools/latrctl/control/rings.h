/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl rings. */
#ifndef LATRCTL_CONTROL_RINGS_H
#define LATRCTL_CONTROL_RINGS_H

#include "util/util.h"

extern const struct command rings_command;

#endif /* LATRCTL_CONTROL_RINGS_H */
