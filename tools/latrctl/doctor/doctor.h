/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl doctor. */
#ifndef LATRCTL_DOCTOR_DOCTOR_H
#define LATRCTL_DOCTOR_DOCTOR_H

#include "util/util.h"

extern const struct command doctor_command;

#endif /* LATRCTL_DOCTOR_DOCTOR_H */
