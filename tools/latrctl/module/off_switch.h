/* SPDX-License-Identifier: GPL-2.0 */
/* latr.off on the kernel's command line. */
#ifndef LATRCTL_MODULE_OFF_SWITCH_H
#define LATRCTL_MODULE_OFF_SWITCH_H

#include <stdbool.h>

bool booted_with_latr_off(void);

#endif /* LATRCTL_MODULE_OFF_SWITCH_H */
