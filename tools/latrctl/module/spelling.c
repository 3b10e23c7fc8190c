// SPDX-License-Identifier: GPL-2.0
/*
 * Read the path of a cgroup as people type or paste it.
 *
 * A rule may name a cgroup that does not exist yet, and nearly any text is a legal
 * name. So a slip would make a valid rule that never matches, and if that rule is
 * an exclusion, a sandbox goes unprotected. Each known slip is therefore read as it
 * was meant, or refused with its cause.
 */
#include <fnmatch.h>

#include "module/module.h"

/* How /proc/PID/cgroup starts the line for cgroup2. */
#define PROC_PREFIX "0::"

#define SEVERAL "looks like several cgroups; give each a line of its own, or an option of its own"
#define QUOTED	"has a stray quotation mark; remove it"

/*
 * Quotation marks, with those that word processors and web pages put in. Languages pair the
 * curly ones in different ways, so any mark of a kind closes any other.
 */
static const struct mark {
	const char *text;
	enum { DOUBLE, SINGLE, BACKTICK, CURLY_DOUBLE, CURLY_SINGLE } kind;
} marks[] = {
	{ "\"", DOUBLE }, { "'", SINGLE }, { "`", BACKTICK },
	{ "\u201c", CURLY_DOUBLE }, { "\u201d", CURLY_DOUBLE }, { "\u201e", CURLY_DOUBLE },
	{ "\u00ab", CURLY_DOUBLE }, { "\u00bb", CURLY_DOUBLE },
	{ "\u2018", CURLY_SINGLE }, { "\u2019", CURLY_SINGLE }, { "\u201a", CURLY_SINGLE },
};

static const struct mark *mark_at(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (!strncmp(text, marks[i].text, strlen(marks[i].text)))
			return &marks[i];
	return NULL;
}

/* The bytes of the quotation mark that starts @text, or 0. */
size_t quote_at(const char *text)
{
	return mark_at(text) ? strlen(mark_at(text)->text) : 0;
}

/* The mark that closes the one at @opening, or NULL. */
char *closing_quote(char *opening)
{
	for (char *at = opening + quote_at(opening); *at; at++)
		if (mark_at(at) && mark_at(at)->kind == mark_at(opening)->kind)
			return at;
	return NULL;
}

/* What follows @directory in @path, or NULL if @path is not in it. */
const char *below(const char *directory, const char *path)
{
	size_t length = strcmp(directory, "/") ? strlen(directory) : 0;

	if (strncmp(path, directory, length) || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

/* "/a/b" for a/b, /a//b/ or /sys/fs/cgroup/a/b. NULL if no cgroup can have that path. */
static const char *normalise(const char *text)
{
	char *rest = must(strdup(text)), *path = must(calloc(strlen(text) + 2, 1)), *end = path, *name;
	const char *inside;

	if (!*text || strchr(text, '\n'))
		return NULL;
	while ((name = strsep(&rest, "/"))) {
		if (!strcmp(name, ".") || !strcmp(name, ".."))
			return NULL;
		if (*name)
			end += sprintf(end, "/%s", name);
	}
	inside = below(cgroup_mount() ?: USUAL_CGROUP_MOUNT, path) ?:
		 below(USUAL_CGROUP_MOUNT, path) ?: path;
	return *inside ? inside : "/";
}

/* The first of @letters that comes straight after the name of a systemd unit, or 0. */
static char after_a_unit(const char *path, const char *letters)
{
	static const char *const suffixes[] = { ".slice", ".scope", ".service" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		for (const char *at = path; (at = strstr(at, suffixes[i]));) {
			at += strlen(suffixes[i]);
			if (*at && strchr(letters, *at))
				return *at;
		}
	}
	return 0;
}

static bool is_like(const char *text, const char *shape)
{
	return !fnmatch(shape, text, FNM_NOESCAPE);
}

static bool ends_in_a_quote(const char *path)
{
	for (; *path; path++)
		if (*path != '\'' && quote_at(path) && !path[quote_at(path)])
			return true;
	return false;
}

/* Completes a sentence about @text, which reads as @path; or NULL if it shows no slip. */
static const char *find_slip(const char *text, struct cgroup_path path)
{
	if (*text != '/' && is_like(text, "[1-9]*:*:/*"))
		return "is a line of cgroup version 1, which latr cannot match; use the line that starts with "
		       PROC_PREFIX;
	if (is_like(text, "[[][\"'/ ]*]") || is_like(path.text, "*{*,*}*"))
		return SEVERAL;
	if (quote_at(path.text + 1) || ends_in_a_quote(path.text) || after_a_unit(path.text, "'"))
		return QUOTED;
	if (is_like(text, "*[ \t,]/*") || is_like(path.text, "*,[ \t]*") || is_like(path.text, "*,") ||
	    after_a_unit(path.text, " \t,;:|"))
		return SEVERAL;
	if (after_a_unit(path.text, "#"))
		return "has a # straight after a name; put a space before a comment";
	if (is_like(path.text, "/^*") || is_like(path.text, "*$") || is_like(path.text, "*(*|*)*") ||
	    is_like(path.text, "*-.[*+]*") || is_like(path.text, "*/.[*]") ||
	    (path.pattern && is_like(path.text, "*\\.*")))
		return "looks like a regular expression; write a shell pattern, such as /system.slice/docker-*.scope";
	if (path.pattern && is_like(path.text, "*\\[*?[]*"))
		return "has a backslash before a wildcard, where it escapes nothing; write [*] to match a *";
	return NULL;
}

/* Sets @path and returns NULL, or returns a complaint. A path with a wildcard is a pattern. */
const char *read_cgroup_path(const char *text, struct cgroup_path *path)
{
	const char *bare = is_like(text, PROC_PREFIX "/*") ? text + strlen(PROC_PREFIX) : text;
	const char *slip, *flaw;

	path->text = normalise(bare);
	if (!path->text)
		return text_of("'%.200s' is not a cgroup's path, such as /system.slice/redis.service", text);
	path->pattern = has_wildcard(path->text);
	slip = find_slip(bare, *path);
	flaw = path->pattern ? pattern_flaw(path->text) : NULL;
	if (!slip && !flaw)
		return NULL;

	/* However odd the name, it is no slip if a cgroup has it. */
	path->pattern = false;
	if (cgroup_exists(path->text))
		return NULL;
	return slip ? text_of("'%.200s' %s", text, slip) : text_of("in '%.200s', %s", text, flaw);
}

/* That @path names no cgroup at present, with what may have been meant. */
char *describe_absence(struct cgroup_path path)
{
	const char *similar = find_similar_cgroup(path.text), *hint = "";

	if (similar)
		hint = text_of(" (but there is %s)", similar);
	else if (strpbrk(path.text, ", "))
		hint = " (this is one name, not a list)";
	return text_of(path.pattern ? "no cgroup matches %s now%s" : "there is no cgroup %s now%s",
		       path.text, hint);
}
