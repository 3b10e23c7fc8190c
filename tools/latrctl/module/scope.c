// SPDX-License-Identifier: GPL-2.0
/* Sets of features and of targets, and their text in /sys/kernel/latr/scope. */
#include <ctype.h>

#include "module/module.h"

/* For checking a configuration file where the module cannot be asked. */
static char *known_features[] = { FEATURES NULL };

bool is_opt_in(const char *name)
{
	static const char *const names[] = { OPT_IN };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(names[i], name))
			return true;
	return false;
}

bool has_feature(const struct features *features, const char *name)
{
	for (size_t i = 0; i < features->count; i++)
		if (!strcmp(features->at[i], name))
			return true;
	return false;
}

void add_feature(struct features *features, const char *name)
{
	if (!has_feature(features, name) && features->count < ARRAY_SIZE(features->at))
		features->at[features->count++] = name;
}

char *join_features(const struct features *features)
{
	struct buffer text;

	open_buffer(&text);
	for (size_t i = 0; i < features->count; i++)
		fprintf(text.file, "%s%s", i ? ", " : "", features->at[i]);
	return close_buffer(&text);
}

/* Adds the names in @list, which commas or spaces divide. Returns a complaint, or NULL. */
char *parse_features(struct features *features, const char *list)
{
	char *rest = must(strdup(list)), *name;
	struct features valid = {};
	bool any = false;

	for (char **known = module_loaded() ? sysfs_list("features") : known_features; *known; known++)
		add_feature(&valid, *known);
	add_feature(&valid, "default");

	for (char *letter = rest; *letter; letter++)
		*letter = tolower((unsigned char)*letter);
	while ((name = strsep(&rest, ", \t"))) {
		if (!*name)
			continue;
		if (!has_feature(&valid, name))
			return text_of("unknown feature '%.60s'; choose from %s", name, join_features(&valid));
		add_feature(features, name);
		any = true;
	}
	return any ? NULL : text_of("no feature is named; choose from %s", join_features(&valid));
}

void parse_features_option(struct features *features, const char *list)
{
	const char *complaint = parse_features(features, list);

	if (complaint)
		die(EXIT_USAGE, "%s", complaint);
}

static struct features filter_features(const char *state, bool in_it)
{
	struct features features = {};

	for (char **name = sysfs_list("features"); *name; name++)
		if (in_it == !strcmp(sysfs_read("features/%s/state", *name).text, state))
			add_feature(&features, *name);
	return features;
}

struct features features_in_state(const char *state)
{
	return filter_features(state, true);
}

struct features supported_features(void)
{
	return filter_features("unsupported", false);
}

/* Why the module cannot offer it here, or "". */
const char *feature_reason(const char *name)
{
	return text_of("%s", sysfs_read("features/%s/reason", name).text);
}

static bool same_target(const struct target *a, const struct target *b)
{
	return a->kind == b->kind && a->pid == b->pid &&
	       (a->kind != CGROUP || !strcmp(a->cgroup, b->cgroup));
}

struct target *find_target(struct targets *list, const struct target *target)
{
	for (struct target *listed = list->at; listed < list->at + list->count; listed++)
		if (same_target(listed, target))
			return listed;
	return NULL;
}

/* Returns its place in @list. */
struct target *add_target(struct targets *list, const struct target *target)
{
	struct target *listed = find_target(list, target);

	if (listed) {
		/* A pattern covers the cgroup that is spelt like it. */
		listed->pattern |= target->pattern;
		return listed;
	}
	if (list->count == ARRAY_SIZE(list->at))
		die(EXIT_FAILED, "a scope has at most %d rules; name a common parent", MAX_RULES);
	list->at[list->count] = *target;
	return &list->at[list->count++];
}

/* Returns whether it was there. */
bool remove_target(struct targets *list, const struct target *target)
{
	size_t before = list->count;

	list->count = 0;
	for (size_t i = 0; i < before; i++)
		if (!same_target(&list->at[i], target))
			list->at[list->count++] = list->at[i];
	return list->count < before;
}

/* The first of @list that @target lies in, or NULL. */
const struct target *find_cover(const struct targets *list, const struct target *target)
{
	for_each_target(listed, list)
		if (covers(listed, target))
			return listed;
	return NULL;
}

void add_to_section(struct target *section, const char *feature)
{
	section->features = section->features ?: "default";
	if (!strstr(section->features, feature))
		section->features = text_of("%s, %s", section->features, feature);
}

/* Its lines in the text of a scope. */
char *section_text(const struct target *section)
{
	char *names = text_of("%s", section->features ? strchr(section->features, ',') ?: "default" : "");
	struct buffer text;

	open_buffer(&text);
	for (char *name = strtok(names, ", "); name; name = strtok(NULL, ", "))
		fprintf(text.file, "with feature %s\n", name);
	if (section->policy)
		fprintf(text.file, "with policy %s\n", section->policy);
	return close_buffer(&text);
}

/* As in the module: the deeper ranks higher, and at one depth a path ranks above a pattern. */
static int rank_of(const struct target *cgroup)
{
	int depth = 0;

	for (const char *at = cgroup->cgroup; *at; at++)
		depth += *at == '/' && at[1];
	return 2 * depth + !cgroup->pattern;
}

/* Whether @scope gives @target that opt-in feature, if it includes it at all. */
bool opts_in(const struct scope *scope, const struct target *target, const char *feature)
{
	const struct target *section = NULL;

	for_each_target(each, &scope->included)
		if (is_section(each) && covers(each, target) && (!section || rank_of(each) >= rank_of(section)))
			section = each;
	return section && section->features ? !!strstr(section->features, feature) : has_feature(&scope->features, feature);
}

/* @last is the rule of the line before. */
static void read_line(struct scope *scope, struct target **last, char *line)
{
	const char *verb = strsep(&line, " "), *word = strsep(&line, " ");
	struct target target = { WHOLE_SYSTEM };

	if (!word)
		return;
	if (line && !strcmp(word, "pid"))
		target = (struct target){ PROCESS, .pid = atoi(line) };
	else if (line)
		target = (struct target){ CGROUP, .cgroup = line, .pattern = !strcmp(word, "pattern") };

	if (!strcmp(verb, "feature"))
		add_feature(&scope->features, word);
	else if (!strcmp(verb, "policy"))
		scope->policy = word;
	else if (strcmp(verb, "with"))
		*last = add_target(strcmp(verb, "exclude") ? &scope->included : &scope->excluded, &target);
	else if (!strcmp(word, "policy"))
		(*last)->policy = line;
	else
		add_to_section(*last, line);
}

/* The operator's scope, without those of leases. */
struct scope read_scope(void)
{
	char *rest = sysfs_read_all("scope"), *line;
	struct target *last = NULL;
	struct scope scope = {};

	while ((line = strsep(&rest, "\n")))
		read_line(&scope, &last, line);
	return scope;
}

static void print_rules(FILE *file, const char *verb, const struct targets *list)
{
	for_each_target(target, list) {
		if (target->kind == CGROUP)
			fprintf(file, "%s %s %s\n%s", verb, target->pattern ? "pattern" : "cgroup",
				target->cgroup, section_text(target));
		else if (target->kind == PROCESS)
			fprintf(file, "%s pid %d\n", verb, target->pid);
		else
			fprintf(file, "%s system\n", verb);
	}
}

char *scope_text(const struct scope *scope)
{
	struct buffer text;

	open_buffer(&text);
	for (size_t i = 0; i < scope->features.count; i++)
		fprintf(text.file, "feature %s\n", scope->features.at[i]);
	if (scope->policy)
		fprintf(text.file, "policy %s\n", scope->policy);
	print_rules(text.file, "include", &scope->included);
	print_rules(text.file, "exclude", &scope->excluded);
	/* An empty write would not reach the module. */
	fputc('\n', text.file);
	return close_buffer(&text);
}
