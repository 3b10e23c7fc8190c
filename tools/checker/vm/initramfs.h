/* SPDX-License-Identifier: GPL-2.0 */
/* The guest's files. */
#ifndef CHECKER_VM_INITRAMFS_H
#define CHECKER_VM_INITRAMFS_H

#include "verify/request.h"

int pack_initramfs(const struct request *request, const char *module, const char *parameters);

#endif /* CHECKER_VM_INITRAMFS_H */
