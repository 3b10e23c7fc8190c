/* SPDX-License-Identifier: GPL-2.0 */
/* The kernels that latr supports, from the list in dkms.conf. */
#ifndef LATRCTL_KERNELS_H
#define LATRCTL_KERNELS_H

#include <stdbool.h>

/* A release is what `uname -r` prints. Its series is a name such as 6.12 or RHEL-9.6. */
char *series_of(const char *release);
char *tested_series(void);
bool series_is_tested(const char *series);
bool build_is_tested(const char *release);

#endif
