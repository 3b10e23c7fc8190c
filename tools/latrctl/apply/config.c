// SPDX-License-Identifier: GPL-2.0
/* The configuration file: lines of `key = value`, and after those any sections. */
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

/* Of the scope that the file makes. */
static const char *check_size(struct config *config, size_t rules, size_t bytes)
{
	config->path_bytes += bytes;
	rules += config->scope.included.count + config->scope.excluded.count + config->nr_sections;
	if (rules <= MAX_RULES && config->path_bytes <= MAX_PATH_BYTES)
		return NULL;
	return text_of("latr takes at most %d cgroups, in %d bytes; name a common parent", MAX_RULES, MAX_PATH_BYTES);
}

static const char *read_cgroup(struct config *config, struct target *target, const char *value)
{
	struct cgroup_path path;
	const char *complaint;

	if (strlen(value) > PATH_MAX)
		return text_of("latr takes at most %d bytes of paths; name a common parent", MAX_PATH_BYTES);
	complaint = read_cgroup_path(value, &path);
	if (complaint)
		return complaint;
	*target = (struct target){ CGROUP, .cgroup = path.text, .pattern = path.pattern };
	return check_size(config, 1, strlen(path.text) + 1);
}

static const char *note_absence(const struct config *config, const struct target *target, unsigned int line)
{
	if (sees_all_cgroups() && !find_cgroups(path_of(target)).count)
		notice("%s:%u: note: %s; the line applies once there is one", config->path, line,
		       describe_absence(path_of(target)));
	return NULL;
}

static const char *take_cgroup(struct config *config, bool exclude, const char *value,
			       unsigned int line)
{
	struct scope *scope = &config->scope;
	const struct target *cover;
	struct target target;
	const char *complaint = read_cgroup(config, &target, value);

	if (complaint)
		return complaint;
	add_target(exclude ? &scope->excluded : &scope->included, &target);
	for_each_target(included, &scope->included) {
		cover = find_cover(&scope->excluded, included);
		if (cover && (exclude ? cover : included)->cgroup == target.cgroup)
			return text_of("cgroup %s would have no effect, because exclude_cgroup %s covers it",
				       included->cgroup, cover->cgroup);
	}
	return note_absence(config, &target, line);
}

static bool is_key(const char *text, const char *key)
{
	for (; *key; text++, key++)
		if (strncasecmp(text, key, 1) && !(*text == '-' && *key == '_'))
			return false;
	return !*text;
}

static const char *take_section_features(struct target *section, const char *value)
{
	struct features features = {};
	const char *complaint = parse_features(&features, value);

	for (size_t i = 0; i < features.count && !complaint; i++) {
		if (!is_opt_in(features.at[i]) && strcmp(features.at[i], "default"))
			return text_of("%s is on or off for the whole machine, so name it above the first section; a section takes default and the opt-in features",
				       features.at[i]);
		add_to_section(section, features.at[i]);
	}
	return complaint;
}

static const char *take_section_setting(struct config *config, const char *key, const char *value,
					unsigned int line)
{
	struct section *section = &config->sections[config->nr_sections - 1];
	size_t before = strlen(section_text(&section->target));
	const char *complaint;
	unsigned long policy;

	if (is_key(key, "features")) {
		complaint = once(&section->features_line, line, key) ?: take_section_features(&section->target, value);
	} else if (is_key(key, "policy")) {
		complaint = once(&section->policy_line, line, key) ?: take_word(POLICY_TUNABLE, &policy, value);
		section->target.policy = complaint ? NULL : tunable_text(POLICY_TUNABLE, policy);
	} else {
		return text_of("a section takes only features and policy; if '%.60s' is for the whole machine, move it above line %u",
			       key, config->sections[0].line);
	}
	return complaint ?: check_size(config, 0, strlen(section_text(&section->target)) - before);
}

static const char *take_setting(struct config *config, const char *key, const char *value,
				unsigned int line)
{
	if (config->nr_sections)
		return take_section_setting(config, key, value, line);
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

/* Cuts @text at the ] that only a comment follows. An earlier one belongs to a pattern. */
static bool cut_heading(char *text)
{
	for (; (text = strchr(text, ']')); text++) {
		const char *rest = trim(text_of("%s", text + 1));

		if (!*rest || starts_comment(*rest)) {
			*text = '\0';
			return true;
		}
	}
	return false;
}

static const char *read_heading(struct config *config, struct target *target, char *text)
{
	const struct target *cover;
	const char *complaint;

	if (!cut_heading(text))
		return "this section's heading does not end with ]";
	text = trim(text);
	if (!strncasecmp(text, "cgroup", strlen("cgroup"))) {
		char *rest = text + strlen("cgroup");
		size_t gap = strspn(rest, " \t=:");

		if (gap || quote_at(rest))
			text = trim(rest + gap);
	}
	complaint = quote_at(text) ? bare_value(&text) : NULL;
	if (!complaint && !strchr(text, '/'))
		return text_of("a section names a cgroup by its path, as in [/system.slice/redis.service], not '%.60s'; settings for the whole machine need no heading",
			       text);
	complaint = complaint ?: read_cgroup(config, target, text);
	if (complaint)
		return complaint;
	for (const struct section *other = config->sections; other < config->sections + config->nr_sections; other++)
		if (other->target.cgroup && !strcmp(other->target.cgroup, target->cgroup))
			return text_of("%s has a section on line %u already; join the two", target->cgroup, other->line);
	cover = find_cover(&config->scope.excluded, target);
	return cover ? text_of("this section would have no effect, because exclude_cgroup %s covers it", cover->cgroup) : NULL;
}

/* One with a bad heading begins all the same, so that its lines draw no false complaints. */
static const char *begin_section(struct config *config, char *text, unsigned int line)
{
	struct section section = { .line = line };
	const char *complaint = read_heading(config, &section.target, text);

	config->nr_sections += config->nr_sections < ARRAY_SIZE(config->sections);
	config->sections[config->nr_sections - 1] = section;
	return complaint ?: note_absence(config, &section.target, line);
}

static const char *take_line(struct config *config, char *text, unsigned int line)
{
	char *value = strchr(text, '=');

	if (!*text || starts_comment(*text))
		return NULL;
	if (*text == '[')
		return begin_section(config, text + 1, line);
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
