/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATRCTL_DOCTOR_H
#define LATRCTL_DOCTOR_H

#include "util/latrctl.h"

/* Only a failure keeps latr from being enabled. */
enum verdict { FINE, NOTE, WARNING, FAILURE };

struct patient {
	const char *release;
	const char *config;	/* the kernel's, or NULL */
	bool loaded;
	bool usable;		/* loaded, and the module supports a feature here */
	bool installed;		/* modprobe would find the module */
};

/* doctor.c. Strings last until exit. */
void report(const char *check, enum verdict verdict, const char *finding, const char *advice);
char *read_line(const char *path);
bool kernel_has(const struct patient *patient, const char *option);

/* doctor_module.c */
bool feature_is_supported(const char *feature);

/* Each has a file of its own. */
void examine_kernel(const struct patient *patient);
void examine_machine(const struct patient *patient);
void examine_module(const struct patient *patient);
void examine_signing(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_H */
