/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel and the CPU, for a bug report. */
#ifndef CHECKER_MACHINE_H
#define CHECKER_MACHINE_H

#include <stdbool.h>

#define EMULATOR "QEMU TCG"

bool cpu_has(const char *flag);
const char *hypervisor(void);
void tell_of_machine(void);

#endif /* CHECKER_MACHINE_H */
