// SPDX-License-Identifier: GPL-2.0
/* The configuration file: lines of `key = value`. */
#include <limits.h>

#include "apply/config.h"

#define MAX_MISTAKES 20

/* Each function from here to take_line() returns a complaint, or NULL. */
static const char *once(unsigned int *first, unsigned int line, const char *key)
{
	if (*first)
		return text_of("%s is set on line %u already; keep one of the two", key, *first);
	*first = line;
	return NULL;
}

static const char *take_switch(bool *on, const char *value)
{
	static const char *const words[] = { "no", "yes", "off", "on", "false", "true", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(value, words[i])) {
			*on = i % 2;
			return NULL;
		}
	}
	return text_of("enabled takes yes or no, not '%.60s'", value);
}

static const char *take_word(const struct tunable *tunable, unsigned long *number, const char *value)
{
	for (*number = 0; *number <= tunable->max; ++*number)
		if (!strcasecmp(value, tunable->words[*number]))
			return NULL;
	return text_of("%s takes %s or %s, not '%.60s'", tunable->name, tunable->words[0],
		       tunable->words[1], value);
}

static const char *take_value(const struct tunable *tunable, unsigned long *number, const char *value)
{
	if (tunable->words[0])
		return take_word(tunable, number, value);
	*number = strtoul(value, NULL, 10);
	if (!value[strspn(value, "0123456789")] && *number >= tunable->min && *number <= tunable->max)
		return NULL;
	return text_of("%s takes a whole number from %lu to %lu, in digits alone, not '%.60s'",
		       tunable->name, tunable->min, tunable->max, value);
}

static const char *take_cgroup(struct config *config, bool exclude, const char *value,
			       unsigned int line)
{
	struct scope *scope = &config->scope;
	const struct target *cover;
	struct cgroup_path path;
	const char *complaint;
	struct target target;

	if (strlen(value) > PATH_MAX)
		return text_of("latr takes at most %d bytes of paths; name a common parent", MAX_PATH_BYTES);
	complaint = read_cgroup_path(value, &path);
	if (complaint)
		return complaint;
	target = (struct target){ CGROUP, .cgroup = path.text, .pattern = path.pattern };
	config->path_bytes += strlen(target.cgroup) + 1;
	if (scope->included.count + scope->excluded.count == MAX_RULES ||
	    config->path_bytes > MAX_PATH_BYTES)
		return text_of("latr takes at most %d cgroups, in %d bytes; name a common parent",
			       MAX_RULES, MAX_PATH_BYTES);

	add_target(exclude ? &scope->excluded : &scope->included, &target);
	for_each_target(included, &scope->included) {
		cover = find_cover(&scope->excluded, included);
		if (cover && (exclude ? cover : included)->cgroup == target.cgroup)
			return text_of("cgroup %s would have no effect, because exclude_cgroup %s covers it",
				       included->cgroup, cover->cgroup);
	}
	if (sees_all_cgroups() && !find_cgroups(path).count)
		notice("%s:%u: note: %s; the line applies once there is one", config->path, line,
		       describe_absence(path));
	return NULL;
}

static bool is_key(const char *text, const char *key)
{
	for (; *key; text++, key++)
		if (strncasecmp(text, key, 1) && !(*text == '-' && *key == '_'))
			return false;
	return !*text;
}

static const char *take_setting(struct config *config, const char *key, const char *value,
				unsigned int line)
{
	if (is_key(key, "enabled"))
		return once(&config->enabled_line, line, key) ?: take_switch(&config->enabled, value);
	if (is_key(key, "features"))
		return once(&config->features_line, line, key) ?:
		       parse_features(&config->scope.features, value);
	if (is_key(key, "cgroup") || is_key(key, "exclude_cgroup"))
		return take_cgroup(config, !is_key(key, "cgroup"), value, line);
	for (size_t i = 0; i < NR_TUNABLES; i++)
		if (is_key(key, tunables[i].name))
			return once(&config->value_lines[i], line, key) ?:
			       take_value(&tunables[i], &config->values[i], value);
	return text_of("unknown key '%.60s'; the keys are enabled, features, cgroup, exclude_cgroup, %s, %s, %s and %s",
		       key, tunables[0].name, tunables[1].name, tunables[2].name, tunables[3].name);
}

static bool starts_comment(char letter)
{
	return letter == '#' || letter == ';';
}

/* Takes away the quotes, and a comment. None starts inside quotes or inside a word. */
static const char *bare_value(char **value)
{
	char *text = *value, *end;

	if (!quote_at(text)) {
		for (end = text; *end; end++)
			if (starts_comment(*end) && (end == text || end[-1] == ' ' || end[-1] == '\t'))
				break;
		*end = '\0';
		*value = trim(text);
		return NULL;
	}
	end = closing_quote(text);
	if (!end)
		return "the closing quote is missing";
	*value = text + quote_at(text);
	text = end + quote_at(end);
	*end = '\0';
	end = trim(text);
	if (*end && !starts_comment(*end))
		return text_of("unexpected '%.60s' after the closing quote; a line takes one value", end);
	return NULL;
}

/* @value as a file must spell it. */
const char *quoted_value(const char *value)
{
	char *bare = must(strdup(value));
	char quote = strchr(value, '"') ? '\'' : '"';

	if (!bare_value(&bare) && !strcmp(bare, value))
		return value;
	return text_of("%c%s%c", quote, value, quote);
}

static const char *take_line(struct config *config, char *text, unsigned int line)
{
	char *value = strchr(text, '=');

	if (!*text || starts_comment(*text))
		return NULL;
	if (!value || value == text)
		return text_of("expected `key = value` or a # comment, not '%.60s'", text);
	*value = '\0';
	value = trim(value + 1);
	return bare_value(&value) ?: take_setting(config, trim(text), value, line);
}

/* Reports every mistake, and then exits if there was one. */
void read_config(struct config *config, const char *path)
{
	unsigned int line = 0, mistakes = 0;
	char *rest = load_config_text(path), *text;

	*config = (struct config){ .path = path };
	for (size_t i = 0; i < NR_TUNABLES; i++)
		config->values[i] = tunables[i].normal;

	while (mistakes < MAX_MISTAKES && (text = strsep(&rest, "\n"))) {
		const char *complaint = take_line(config, trim(text), ++line);

		if (complaint) {
			notice("%s:%u: %s", path, line, complaint);
			mistakes++;
		}
	}
	if (mistakes)
		die(EXIT_FAILED, "nothing was changed");
}
