/* SPDX-License-Identifier: GPL-2.0 */
/* Find a metric in a command's output. */
#ifndef LATRCTL_AB_OUTPUT_H
#define LATRCTL_AB_OUTPUT_H

#include "ab/experiment.h"

void compile_pattern(struct metric *metric);
double seconds_in(const char *unit);
double metric_in_output(struct metric *metric, int output);
void show_end_of_output(int output);

#endif /* LATRCTL_AB_OUTPUT_H */
