/* SPDX-License-Identifier: GPL-2.0 */
/* Find what the checks need on this machine, and fill in the site of harness/test.h. */
#ifndef CHECKER_SITE_H
#define CHECKER_SITE_H

#include "verify/request.h"

void require_two_cpus(void);
void survey_site(const struct request *request);
const char *why_site_lacks(unsigned int needs);

#endif /* CHECKER_SITE_H */
