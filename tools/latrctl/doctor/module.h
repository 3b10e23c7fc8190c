/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's checks of the module itself. */
#ifndef LATRCTL_DOCTOR_MODULE_H
#define LATRCTL_DOCTOR_MODULE_H

#include "doctor/patient.h"

void examine_module(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_MODULE_H */
