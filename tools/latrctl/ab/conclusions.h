/* SPDX-License-Identifier: GPL-2.0 */
/* What an experiment means, in sentences. The names in them are raw. */
#ifndef LATRCTL_AB_CONCLUSIONS_H
#define LATRCTL_AB_CONCLUSIONS_H

#include "ab/experiment.h"

char **conclusions(const struct experiment *ab);

#endif /* LATRCTL_AB_CONCLUSIONS_H */
