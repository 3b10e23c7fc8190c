/* SPDX-License-Identifier: GPL-2.0 */
/* Print a survey. */
#ifndef LATRCTL_TOP_VIEW_H
#define LATRCTL_TOP_VIEW_H

#include <stdbool.h>

#include "top/survey.h"

void print_survey(const struct survey *survey, int rows, int columns, bool live);
void print_survey_json(const struct survey *survey);

#endif /* LATRCTL_TOP_VIEW_H */
