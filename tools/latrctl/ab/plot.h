/* SPDX-License-Identifier: GPL-2.0 */
/* The plots of the web page. */
#ifndef LATRCTL_AB_PLOT_H
#define LATRCTL_AB_PLOT_H

#include <stdio.h>

#include "ab/experiment.h"

void plot_changes(FILE *file, const struct experiment *ab);
void plot_runs(FILE *file, const struct experiment *ab, const struct metric *metric);

#endif /* LATRCTL_AB_PLOT_H */
