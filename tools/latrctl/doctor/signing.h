/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's checks of whether the kernel would accept the module. */
#ifndef LATRCTL_DOCTOR_SIGNING_H
#define LATRCTL_DOCTOR_SIGNING_H

#include "doctor/patient.h"

void examine_signing(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_SIGNING_H */
