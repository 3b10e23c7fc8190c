/* SPDX-License-Identifier: GPL-2.0 */
/* Run verify in a throwaway QEMU guest. */
#ifndef LATRCTL_VERIFY_VM_HOST_H
#define LATRCTL_VERIFY_VM_HOST_H

#include "verify/request.h"

/* A path that is NULL stands for the running kernel's own file. */
struct guest_choice {
	const char *image, *module;
	const char *parameters;
};

void examine_in_guest(const struct request *request, const struct guest_choice *choice);

#endif /* LATRCTL_VERIFY_VM_HOST_H */
