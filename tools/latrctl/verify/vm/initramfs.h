/* SPDX-License-Identifier: GPL-2.0 */
/* The guest's files. */
#ifndef LATRCTL_VERIFY_VM_INITRAMFS_H
#define LATRCTL_VERIFY_VM_INITRAMFS_H

#include "verify/request.h"

int pack_initramfs(const struct request *request, const char *module, const char *parameters);

#endif /* LATRCTL_VERIFY_VM_INITRAMFS_H */
