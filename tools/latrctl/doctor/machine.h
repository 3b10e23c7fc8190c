/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's checks of the CPUs and the hypervisor. */
#ifndef LATRCTL_DOCTOR_MACHINE_H
#define LATRCTL_DOCTOR_MACHINE_H

#include "doctor/patient.h"

void examine_machine(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_MACHINE_H */
