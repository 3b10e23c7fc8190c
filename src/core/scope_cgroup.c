// SPDX-License-Identifier: GPL-2.0
/*
 * Compare a cgroup with the cgroup rules of a scope.
 *
 * A rule has a path, which is a list of names. It covers a cgroup if each of
 * those names fits the cgroup's ancestor at that depth. In a plain rule, a name
 * fits only itself. In a pattern it also has the shell's wildcards: *, ? and
 * sets such as [a-f] or [!0-9]. No wildcard matches a slash, and a backslash is
 * an ordinary character, because systemd spells a dash in a name as \x2d.
 *
 * A cgroup is compared when one of its processes first asks, not when it is
 * created. So there is no moment at which a new cgroup has escaped a rule.
 *
 * The kernel's glob_match() does not serve: it takes a backslash as an escape,
 * and on 6.1 a set such as [!a] matches the NUL at the end of the name and reads on.
 */
#include "base/latr.h"

#include <linux/cgroup.h>
#include <linux/string.h>

#include "core/scope.h"

static bool negates(char letter)
{
	return letter == '!' || letter == '^';
}

/* The ] that closes the set which opens at @set, or NULL. A set's first member may be a ]. */
static const char *end_of_set(const char *set)
{
	set += 1 + negates(set[1]);
	set += *set == ']';
	set += strcspn(set, "]/");
	return *set == ']' ? set : NULL;
}

/* Why @pattern would not match what it does in a shell, or NULL. Only the others are matched. */
const char *latr_pattern_flaw(const char *pattern)
{
	const char *end;

	if (strstr(pattern, "**"))
		return "a * never matches a slash, so ** is no wildcard; write a rule for each depth";
	while ((pattern = strchr(pattern, '['))) {
		end = end_of_set(pattern);
		if (!end)
			return "a [ has no ] in the same name; [[] matches the bracket itself";
		while (++pattern < end)
			if (*pattern == '[' && strchr(":.=", pattern[1]))
				return "classes such as [:digit:] are not supported; write a range such as [0-9]";
	}
	return NULL;
}

#ifdef CONFIG_CGROUPS

static bool set_has(const char *set, const char *end, u8 letter)
{
	bool negated = negates(set[1]);

	for (set += 1 + negated; set < end; set++) {
		u8 low = *set;

		if (set[1] == '-' && set + 2 < end)
			set += 2;
		if (low <= letter && letter <= (u8)*set)
			return !negated;
	}
	return negated;
}

/* What follows the first item of @pattern, if that item matches @letter; else NULL. */
static const char *match_letter(const char *pattern, char letter)
{
	const char *end;

	if (*pattern != '[')
		return *pattern == '?' || *pattern == letter ? pattern + 1 : NULL;
	end = end_of_set(pattern);
	return set_has(pattern, end, letter) ? end + 1 : NULL;
}

/* Whether @pattern, up to @end, matches @name. After a mismatch, the last * takes one more. */
static bool match_name(const char *pattern, const char *end, const char *name)
{
	const char *after_star = NULL, *star_took = NULL;

	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			star_took = name;
			continue;
		}
		pattern = match_letter(pattern, *name++);
		if (pattern)
			continue;
		if (!after_star)
			return false;
		pattern = after_star;
		name = ++star_took;
	}
	return pattern + (*pattern == '*') == end;
}

/* A cgroup keeps its ancestors alive, and their names never change. */
static bool covers(const char *path, bool pattern, struct cgroup *cgroup)
{
	int level;

	for (level = 1; *path && level <= cgroup->level; level++) {
		const char *name = (__force const char *)cgroup_ancestor(cgroup, level)->kn->name;
		const char *end = strchrnul(++path, '/');

		if (path + str_has_prefix(path, name) != end && !(pattern && match_name(path, end, name)))
			return false;
		path = end;
	}
	return !*path;
}

/* The verdict of @scope's cgroup rules. scope.c remembers it. */
unsigned int latr_judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup)
{
	const struct latr_rule *rule;
	unsigned int verdict = 0;

	for (rule = scope->rules; rule < scope->rules + scope->nr_rules; rule++)
		if (!rule->pid && covers(scope->paths + rule->path, rule->pattern, cgroup))
			verdict |= latr_rule_verdict(rule);
	return verdict;
}

#endif
