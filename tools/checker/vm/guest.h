/* SPDX-License-Identifier: GPL-2.0 */
/* Process 1 of the guest, and the files in which the host hands it its work. */
#ifndef CHECKER_VM_GUEST_H
#define CHECKER_VM_GUEST_H

#define INIT_PATH	"/latrctl-verify-init"
#define REQUEST_PATH	"/request"
#define MODULE_PATH	"/latr.ko"
#define PARAMETERS_PATH	"/parameters"

_Noreturn void be_guest_init(void);

#endif /* CHECKER_VM_GUEST_H */
