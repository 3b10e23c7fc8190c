/* SPDX-License-Identifier: GPL-2.0 */
/* A survey as tables. */
#ifndef LATRCTL_TOP_VIEW_H
#define LATRCTL_TOP_VIEW_H

#include "top/page.h"
#include "top/survey.h"

void print_survey(const struct survey *survey, struct page *page);

#endif /* LATRCTL_TOP_VIEW_H */
