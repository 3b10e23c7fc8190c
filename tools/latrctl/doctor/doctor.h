/* SPDX-License-Identifier: GPL-2.0 */
/* What the doctor's checks share. Strings last until exit. */
#ifndef LATRCTL_DOCTOR_H
#define LATRCTL_DOCTOR_H

#include "module/module.h"

/* The facts about this machine that several checks need. */
struct patient {
	const char *release;
	const char *config;	/* the kernel's, or NULL */
	bool loaded;
	bool usable;		/* loaded, and the module supports a feature here */
	bool installed;		/* modprobe would find the module */
};

/* Only a failure keeps latr from being enabled. */
enum verdict { FINE, NOTE, WARNING, FAILURE };

bool kernel_has(const struct patient *patient, const char *option);
void report(const char *check, enum verdict verdict, const char *finding, const char *advice);

/* Each reports the findings of one file's checks. */
void examine_kernel(const struct patient *patient);
void examine_signing(const struct patient *patient);
void examine_machine(const struct patient *patient);
void examine_module(const struct patient *patient);

#endif /* LATRCTL_DOCTOR_H */
