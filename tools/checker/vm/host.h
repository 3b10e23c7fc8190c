/* SPDX-License-Identifier: GPL-2.0 */
/* Run verify in a throwaway QEMU guest. */
#ifndef CHECKER_VM_HOST_H
#define CHECKER_VM_HOST_H

#include "verify/request.h"

/* A path that is NULL stands for the running kernel's own file. */
struct guest_choice {
	const char *image, *module;
	const char *parameters;
	const char *latrctl;
};

void examine_in_guest(const struct request *request, const struct guest_choice *choice);

#endif /* CHECKER_VM_HOST_H */
