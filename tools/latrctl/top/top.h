/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl top. */
#ifndef LATRCTL_TOP_TOP_H
#define LATRCTL_TOP_TOP_H

#include "util/util.h"

extern const struct command top_command;

#endif /* LATRCTL_TOP_TOP_H */
