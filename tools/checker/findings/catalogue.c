// SPDX-License-Identifier: GPL-2.0
/* Which features verify switches on, and which coherence tests it runs. It calls those checks. */
#include <fnmatch.h>

#include "findings/findings.h"

/* NULL if @set is empty. */
const struct feature *first_feature(unsigned int set)
{
	return set ? &known_features[ffs(set) - 1] : NULL;
}

struct features names_of(unsigned int set)
{
	struct features names = {};

	for (; set; set &= set - 1)
		add_feature(&names, first_feature(set)->name);
	return names;
}

unsigned int default_features(void)
{
	unsigned int set = 0;

	for (int i = 0; i < NR_FEATURES; i++)
		if (!known_features[i].opt_in)
			set |= FEATURE_BIT(i);
	return set;
}

static bool matches(const struct test *test, const struct request *request)
{
	for (int i = 0; i < request->nr_patterns; i++)
		if (!fnmatch(request->patterns[i], test->name, 0))
			return true;
	return false;
}

unsigned int feature_bit(const char *name)
{
	for (int i = 0; i < NR_FEATURES; i++)
		if (!strcmp(name, known_features[i].name))
			return FEATURE_BIT(i);
	die(EXIT_FAILED, "this latrctl has no checks for %s; install the one that came with the module", name);
}

/* With no @names: the default features, and any other that a check in the patterns needs. */
void choose_features(struct request *request, const struct features *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (strcmp(names->at[i], "default"))
			request->named |= feature_bit(names->at[i]);
	request->asked = request->named;
	if (!names->count || has_feature(names, "default"))
		request->asked |= default_features();
	for (const struct test *test = all_tests; test && !names->count; test = test->next)
		if (matches(test, request))
			request->asked |= features_needed(test);
}

static bool is_wanted(const struct test *test, const struct request *request)
{
	return !(features_needed(test) & ~request->asked) &&
	       (!request->nr_patterns || matches(test, request));
}

static void require_match(const char *pattern, const struct request *request)
{
	const struct feature *lacking = NULL;

	for (const struct test *test = all_tests; test; test = test->next) {
		if (fnmatch(pattern, test->name, 0))
			continue;
		if (is_wanted(test, request))
			return;
		lacking = first_feature(features_needed(test) & ~request->asked);
	}
	if (lacking)
		die(EXIT_USAGE, "'%s' needs the feature %s; add it to --features", pattern, lacking->name);
	die(EXIT_USAGE, "no check matches '%s'; `latrctl verify --list` names the checks", pattern);
}

/* The list ends with NULL, and is the same in a guest as on its host. */
const struct test **choose_checks(const struct request *request)
{
	const struct test **chosen = NULL;
	size_t count = 0;

	for (int i = 0; i < request->nr_patterns; i++)
		require_match(request->patterns[i], request);
	for (const struct test *test = all_tests;; test = test->next) {
		chosen = must(reallocarray(chosen, count + 1, sizeof(*chosen)));
		chosen[count] = test;
		if (!test)
			return chosen;
		count += is_wanted(test, request);
	}
}
