/* SPDX-License-Identifier: GPL-2.0 */
/* A survey as one line of JSON. */
#ifndef LATRCTL_TOP_JSON_H
#define LATRCTL_TOP_JSON_H

#include "top/survey.h"

void print_survey_json(const struct survey *survey);

#endif /* LATRCTL_TOP_JSON_H */
