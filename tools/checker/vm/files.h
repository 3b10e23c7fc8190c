/* SPDX-License-Identifier: GPL-2.0 */
/* Find the kernel, the module and QEMU on the host. Every failure exits. */
#ifndef CHECKER_VM_FILES_H
#define CHECKER_VM_FILES_H

#include <stddef.h>

const char *find_qemu(void);
const char *find_image(const char *named);
const char *find_module(const char *named, const char *latrctl);
char *read_module(const char *path, size_t *length);
int new_memory_file(void);
const char *path_of_file(int file);

#endif /* CHECKER_VM_FILES_H */
