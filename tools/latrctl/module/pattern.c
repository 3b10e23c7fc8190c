// SPDX-License-Identifier: GPL-2.0
/*
 * The paths of cgroups, compared as the module compares them (src/core/scope.c).
 *
 * A path is a list of names, and covers all below the cgroups that it names. In a
 * pattern each name stands for itself, and for whatever it matches as in the shell.
 * A backslash is an ordinary character, because systemd spells a dash as \x2d.
 */
#include <fnmatch.h>

#include "module/module.h"

/* The ] that closes the set which opens at @set, or NULL. A set's first member may be a ]. */
static const char *end_of_set(const char *set)
{
	set += 1 + (set[1] == '!' || set[1] == '^');
	set += *set == ']';
	set += strcspn(set, "]/");
	return *set == ']' ? set : NULL;
}

bool has_wildcard(const char *text)
{
	for (; *text; text++)
		if (*text == '*' || *text == '?' || (*text == '[' && end_of_set(text)))
			return true;
	return false;
}

/* Why the module would refuse @text as a pattern, or NULL. */
const char *pattern_flaw(const char *text)
{
	const char *end;

	if (strstr(text, "**"))
		return "a * never matches a slash, so ** is no wildcard; write a rule for each depth";
	while ((text = strchr(text, '['))) {
		end = end_of_set(text);
		if (!end)
			return "a [ has no ] in the same name; [[] matches the bracket itself";
		while (++text < end)
			if (*text == '[' && strchr(":.=", text[1]))
				return "classes such as [:digit:] are not supported; write a range such as [0-9]";
	}
	return NULL;
}

/* Whether one name of a rule, @wanted, stands for a cgroup that is called @name. */
bool name_fits(const char *wanted, bool pattern, const char *name)
{
	return !strcmp(wanted, name) || (pattern && !fnmatch(wanted, name, FNM_NOESCAPE));
}

/* A single name is a path too. */
static bool is_wild(struct cgroup_path name)
{
	return name.pattern && has_wildcard(name.text);
}

/* Between two wild names this errs towards no. */
static bool name_covers(struct cgroup_path outer, struct cgroup_path inner)
{
	if (!is_wild(inner))
		return name_fits(outer.text, outer.pattern, inner.text);
	if (!outer.pattern)
		return false;
	if (!strcmp(outer.text, inner.text) || !strcmp(outer.text, "*"))
		return true;
	/* Each wildcard of @inner must then fall, whole, to a * of @outer. */
	return !strpbrk(outer.text, "?[") && !strchr(inner.text, '[') &&
	       name_fits(outer.text, true, inner.text);
}

/* Between two wild names this errs towards yes: only their fixed beginnings can part them. */
static bool names_may_overlap(struct cgroup_path a, struct cgroup_path b)
{
	size_t fixed_a = strcspn(a.text, "*?["), fixed_b = strcspn(b.text, "*?[");

	if (is_wild(a) && is_wild(b))
		return !strncmp(a.text, b.text, fixed_a < fixed_b ? fixed_a : fixed_b);
	return name_covers(a, b) || name_covers(b, a);
}

/* Whether @holds for the two names at each depth that both paths reach. */
static bool at_each_depth(struct cgroup_path a, struct cgroup_path b,
			  bool (*holds)(struct cgroup_path a, struct cgroup_path b))
{
	char *copy_a = must(strdup(a.text + 1)), *rest_a = *copy_a ? copy_a : NULL;
	char *copy_b = must(strdup(b.text + 1)), *rest_b = *copy_b ? copy_b : NULL;
	bool all = true;

	while (all && rest_a && rest_b) {
		a.text = strsep(&rest_a, "/");
		b.text = strsep(&rest_b, "/");
		all = holds(a, b);
	}
	free(copy_a);
	free(copy_b);
	return all;
}

static size_t depth_of(const char *path)
{
	size_t depth = 0;

	for (; *path; path++)
		depth += *path == '/' && path[1];
	return depth;
}

/* Whether @outer covers every cgroup that @inner could ever name. */
bool path_covers(struct cgroup_path outer, struct cgroup_path inner)
{
	return depth_of(outer.text) <= depth_of(inner.text) && at_each_depth(outer, inner, name_covers);
}

/* Whether some cgroup, present or future, may be covered by both. */
bool paths_may_overlap(struct cgroup_path a, struct cgroup_path b)
{
	return at_each_depth(a, b, names_may_overlap);
}
