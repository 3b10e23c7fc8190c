/* SPDX-License-Identifier: GPL-2.0 */
/* The command line of latrctl ab. A mistake ends the program. */
#ifndef LATRCTL_AB_OPTIONS_H
#define LATRCTL_AB_OPTIONS_H

#include "ab/experiment.h"

void parse_experiment(struct experiment *ab, int argc, char **argv);

#endif /* LATRCTL_AB_OPTIONS_H */
