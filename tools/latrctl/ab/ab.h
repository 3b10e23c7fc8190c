/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl ab. */
#ifndef LATRCTL_AB_AB_H
#define LATRCTL_AB_AB_H

#include "util/util.h"

extern const struct command ab_command;

#endif /* LATRCTL_AB_AB_H */
