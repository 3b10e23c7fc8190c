/* SPDX-License-Identifier: GPL-2.0 */
/* Find what the checks need on this machine, and fill in the site of coherence/test.h. */
#ifndef LATRCTL_VERIFY_SITE_H
#define LATRCTL_VERIFY_SITE_H

#include "verify/request.h"

void require_two_cpus(void);
void survey_site(const struct request *request);
const char *why_site_lacks(unsigned int needs);

#endif /* LATRCTL_VERIFY_SITE_H */
