/* SPDX-License-Identifier: GPL-2.0 */
/* The results as a web page. */
#ifndef LATRCTL_AB_HTML_H
#define LATRCTL_AB_HTML_H

#include "ab/experiment.h"

char *html_report(const struct experiment *ab);

#endif /* LATRCTL_AB_HTML_H */
