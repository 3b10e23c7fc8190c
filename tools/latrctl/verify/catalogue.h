/* SPDX-License-Identifier: GPL-2.0 */
/* Which coherence tests verify runs, and which feature each is about. It calls them checks. */
#ifndef LATRCTL_VERIFY_CATALOGUE_H
#define LATRCTL_VERIFY_CATALOGUE_H

#include <stdbool.h>

#include "coherence/test.h"
#include "verify/request.h"

/**
 * struct feature - one of the module's
 * @name: as in sysfs
 * @lazy: the counter that rises when it takes its lazy path
 * @others: more counters that cannot rise without it
 */
struct feature {
	const char *name;
	const char *lazy;
	const char *others;
};

enum { MUNMAP_FEATURE, DONTNEED_FEATURE = 7, NR_FEATURES = 9 };
extern const struct feature known_features[NR_FEATURES];

bool is_harmless(const struct test *test);
bool proves(const struct test *test, const struct feature *feature);
bool depends_on(const struct test *test, const struct feature *feature);
const struct test **choose_checks(const struct request *request);

#endif /* LATRCTL_VERIFY_CATALOGUE_H */
