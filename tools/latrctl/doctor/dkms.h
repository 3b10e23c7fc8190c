/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor can learn from DKMS's files. */
#ifndef LATRCTL_DOCTOR_DKMS_H
#define LATRCTL_DOCTOR_DKMS_H

#include "doctor/patient.h"

const char *dkms_certificate(const struct patient *patient, const char **doubt);
const char *dkms_failure_log(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_DKMS_H */
