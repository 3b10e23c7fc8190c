/* SPDX-License-Identifier: GPL-2.0 */
/* The tracer's program, fitted to the running kernel. */
#ifndef LATRCTL_TOP_PROGRAM_H
#define LATRCTL_TOP_PROGRAM_H

#include <stdbool.h>

extern const char top_program[];

char *fit_program(bool latr_is_on);

#endif /* LATRCTL_TOP_PROGRAM_H */
