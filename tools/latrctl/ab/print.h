/* SPDX-License-Identifier: GPL-2.0 */
/* The results as a table, or as JSON. */
#ifndef LATRCTL_AB_PRINT_H
#define LATRCTL_AB_PRINT_H

#include "ab/experiment.h"

void print_ab_table(const struct experiment *ab);
void print_ab_json(const struct experiment *ab);

#endif /* LATRCTL_AB_PRINT_H */
