// SPDX-License-Identifier: GPL-2.0
/*
 * A run passes only if it has shown something: every check that could run has passed on its lazy
 * path, and the machine has kept a stale TLB entry for them to catch. A feature counts as checked
 * once a check has passed on its lazy path. At least one must be, and each that the user has named.
 */
#include "findings/findings.h"

unsigned int count_checks(enum standing standing)
{
	unsigned int count = 0;

	for_each_check(check)
		count += check->standing == standing;
	return count;
}

unsigned int count_passed_runs(void)
{
	unsigned int count = 0;

	for_each_check(check)
		count += check->passed_runs;
	return count;
}

static const char *find_failure(void)
{
	for_each_check(check)
		if (check->standing == FAILED)
			return text_of("%s: %s", check->test->name, check->reason);
	return findings.failure;
}

unsigned int checked_features(void)
{
	unsigned int set = 0;

	for (int i = 0; i < NR_FEATURES; i++)
		if (conclude_feature(i).passed_checks)
			set |= FEATURE_BIT(i);
	return set;
}

static const char *find_doubt(void)
{
	const struct feature *missed = first_feature(findings.named & ~checked_features());

	if (findings.cut_short)
		return findings.cut_short;
	if (count_checks(UNPROVEN) || count_checks(NOT_RUN))
		return text_of("nothing failed, but %u of the checks never met the case that they are for",
			       count_checks(UNPROVEN) + count_checks(NOT_RUN));
	if (missed)
		return text_of("%s is named in --features, but was not checked: %s", missed->name,
			       conclude_feature(missed - known_features).reason);
	if (!count_checks(HELD))
		return "no check could run here";
	if (!checked_features())
		return "nothing failed, but none of these checks proves that a feature took its lazy path";
	if (!findings.stale_reads)
		return "nothing failed, but no stale TLB entry was seen, so a fault might not show either";
	return NULL;
}

enum outcome conclude(const char **summary)
{
	*summary = find_failure();
	if (*summary)
		return SOME_FAILED;
	*summary = find_doubt();
	if (*summary)
		return INCONCLUSIVE;
	*summary = "every check that ran held, on CPUs that keep stale TLB entries";
	return ALL_PASSED;
}

static bool has_check(const struct feature *feature)
{
	for (const struct test *test = all_tests; test; test = test->next)
		if (proves(test, feature))
			return true;
	return false;
}

struct feature_result conclude_feature(int index)
{
	const struct feature *feature = &known_features[index];
	struct feature_result result = { "unchecked", "none of its checks was run", 0 };
	bool tried = false;

	if (findings.unsupported & FEATURE_BIT(index))
		return (struct feature_result){ "unsupported", findings.features[index].refusal, 0 };
	if (!was_on(feature->name))
		return (struct feature_result){ "unchecked", "it was off; --features can ask for it", 0 };
	if (!has_check(feature))
		result.reason = "a check would have to change the whole machine";
	for_each_check(check) {
		if (!proves(check->test, feature))
			continue;
		result.passed_checks += check->standing == HELD;
		tried |= check->standing == UNPROVEN || check->standing == FAILED;
		if (check->standing == WAS_SKIPPED)
			result.reason = check->reason;
	}
	if (result.passed_checks)
		return (struct feature_result){ "lazy", NULL, result.passed_checks };
	return tried ? (struct feature_result){ "unproven", "no check passed on its lazy path", 0 } : result;
}

/* Under a hypervisor that itself runs in the emulator, only the CPU's name tells. */
bool is_emulated(void)
{
	return !strcmp(findings.facts[HYPERVISOR] ?: "", EMULATOR) || strstr(findings.facts[CPU_MODEL] ?: "", EMULATOR);
}

/* What a second thread adds to a purge on the stock kernel. Returns whether that was measured. */
bool shootdown_cost(double *nanoseconds)
{
	*nanoseconds = findings.loops[PURGE_STOCK].nanoseconds - findings.loops[PURGE_ALONE].nanoseconds;
	return findings.loops[PURGE_STOCK].timed && findings.loops[PURGE_ALONE].timed;
}
