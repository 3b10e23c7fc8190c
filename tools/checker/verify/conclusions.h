/* SPDX-License-Identifier: GPL-2.0 */
/* What the findings add up to. The text and the JSON both take it from here. */
#ifndef CHECKER_CONCLUSIONS_H
#define CHECKER_CONCLUSIONS_H

#include <stdbool.h>

#include "verify/findings.h"

enum outcome { ALL_PASSED, INCONCLUSIVE, SOME_FAILED };

/* @state is lazy, unproven, unchecked or unsupported. Only the first has no @reason. */
struct feature_result {
	const char *state, *reason;
	unsigned int passed_checks;
};

unsigned int count_checks(enum standing standing);
unsigned int count_passed_runs(void);
enum outcome conclude(const char **summary);
struct feature_result conclude_feature(int index);
unsigned int checked_features(void);
bool is_emulated(void);
bool shootdown_cost(double *nanoseconds);

#endif /* CHECKER_CONCLUSIONS_H */
