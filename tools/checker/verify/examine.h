/* SPDX-License-Identifier: GPL-2.0 */
/* One whole run of verify on the kernel that this process runs on. */
#ifndef CHECKER_EXAMINE_H
#define CHECKER_EXAMINE_H

#include "verify/request.h"

int examine(const struct request *request);

#endif /* CHECKER_EXAMINE_H */
