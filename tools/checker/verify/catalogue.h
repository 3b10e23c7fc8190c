/* SPDX-License-Identifier: GPL-2.0 */
/* Which coherence tests verify runs, and which feature each is about. It calls them checks. */
#ifndef CHECKER_CATALOGUE_H
#define CHECKER_CATALOGUE_H

#include <stdbool.h>

#include "harness/test.h"
#include "module/module.h"
#include "verify/request.h"

/**
 * struct feature - one of the module's
 * @name: as in sysfs
 * @lazy: the counter that rises when it takes its lazy path
 * @others: more counters that cannot rise without it
 * @opt_in: whether "default" leaves it out
 */
struct feature {
	const char *name;
	const char *lazy;
	const char *others;
	bool opt_in;
};

enum { MUNMAP_FEATURE, DONTNEED_FEATURE = 7, NR_FEATURES = 9 };
extern const struct feature known_features[NR_FEATURES];

/* A set of features has a bit for each index of known_features. */
#define FEATURE_BIT(index)	(1U << (index))
#define ALL_FEATURES		(FEATURE_BIT(NR_FEATURES) - 1)

const struct feature *first_feature(unsigned int set);
struct features names_of(unsigned int set);
unsigned int default_features(void);

bool is_harmless(const struct test *test);
bool proves(const struct test *test, const struct feature *feature);
unsigned int features_needed(const struct test *test);
void choose_features(struct request *request, const struct features *names);
const struct test **choose_checks(const struct request *request);

#endif /* CHECKER_CATALOGUE_H */
