/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's checks of how the kernel was built and booted. */
#ifndef LATRCTL_DOCTOR_KERNEL_H
#define LATRCTL_DOCTOR_KERNEL_H

#include "doctor/patient.h"

void examine_kernel(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_KERNEL_H */
