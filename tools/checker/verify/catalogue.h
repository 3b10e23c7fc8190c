/* SPDX-License-Identifier: GPL-2.0 */
/* Which coherence tests verify runs, and which feature each is about. It calls them checks. */
#ifndef CHECKER_CATALOGUE_H
#define CHECKER_CATALOGUE_H

#include <stdbool.h>

#include "harness/test.h"
#include "module/module.h"
#include "verify/request.h"

enum { MUNMAP_FEATURE, DONTNEED_FEATURE = 7 };

const struct feature *first_feature(unsigned int set);
struct features names_of(unsigned int set);
unsigned int default_features(void);

void choose_features(struct request *request, const struct features *names);
const struct test **choose_checks(const struct request *request);

#endif /* CHECKER_CATALOGUE_H */
