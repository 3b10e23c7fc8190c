/* SPDX-License-Identifier: GPL-2.0 */
/* The facts about this machine that several checks need. */
#ifndef LATRCTL_DOCTOR_PATIENT_H
#define LATRCTL_DOCTOR_PATIENT_H

#include <stdbool.h>

struct patient {
	const char *release;
	const char *config;	/* the kernel's, or NULL */
	bool loaded;
	bool usable;		/* loaded, and the module supports a feature here */
	bool installed;		/* modprobe would find the module */
};

/* Strings last until exit. */
bool kernel_has(const struct patient *patient, const char *option);
bool feature_is_supported(const char *feature);
struct patient admit(void);

#endif /* LATRCTL_DOCTOR_PATIENT_H */
