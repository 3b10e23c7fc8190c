// SPDX-License-Identifier: GPL-2.0
/* latrctl status, and the part of it that follows every change. */
#include "commands.h"
#include "module/module.h"
#include "util/json.h"

#define LABEL_WIDTH	10
#define MAX_SHOWN	8

static const char *counted(size_t count, const char *noun, const char *plural)
{
	return text_of("%zu %s%s", count, noun, count == 1 ? "" : plural);
}

static const char *population(const char *cgroup)
{
	return counted(count_processes(cgroup), "process", "es");
}

/* Ends the line that names @rule. */
static void print_matches(const struct target *rule)
{
	struct cgroups found = find_cgroups(path_of(rule));

	if (!found.count) {
		puts(" (matches nothing now)");
		return;
	}
	printf(" (%s)\n", rule->pattern ? counted(found.count, "cgroup", "s") : population(found.at[0]));
	for (size_t i = 0; rule->pattern && i < found.count && i < MAX_SHOWN; i++)
		printf("%*s  %s (%s)\n", LABEL_WIDTH, "", terminal_text(found.at[i]),
		       population(found.at[i]));
	if (found.count > MAX_SHOWN)
		printf("%*s  and %zu more, which `latrctl status --json` lists\n", LABEL_WIDTH, "",
		       found.count - MAX_SHOWN);
}

static void print_rules(const char *label, const struct targets *list)
{
	const struct target *everything = find_cover(list, &whole_system);

	for_each_target(rule, list) {
		if (everything && rule != everything && !rule->features && !rule->policy)
			continue;
		printf("%-*s%s", LABEL_WIDTH, label, terminal_text(describe_target(rule)));
		label = "";
		if (rule->kind != CGROUP)
			putchar('\n');
		else if (sees_all_cgroups())
			print_matches(rule);
		else
			puts(" (matches unknown: the host's cgroup2 is not mounted here)");
		if (rule->features)
			printf("%*s  features = %s\n", LABEL_WIDTH, "", rule->features);
		if (rule->policy)
			printf("%*s  policy = %s\n", LABEL_WIDTH, "", rule->policy);
	}
}

static void print_features_and_scope(void)
{
	unsigned long long leases = sysfs_number(".", "leases");
	struct scope scope = read_scope();

	for (char **name = sysfs_list("features"); *name; name++) {
		const char *reason = feature_reason(*name);

		printf("  %-10s %s%s%s\n", *name, sysfs_read("features/%s/state", *name).text,
		       *reason ? ": " : "", reason);
	}
	if (scope.features.count && !scope.included.count)
		puts("scope:    nothing; the processes that were in it have ended");
	if (scope.features.count)
		print_rules("scope:", &scope.included);
	print_rules("excluded:", &scope.excluded);
	if (leases)
		printf("leases:   %llu, held by `latrctl run`, `ab` or `tune`\n", leases);
}

void print_outcome(void)
{
	printf("latr is %s\n", sysfs_number(".", "enabled") ? "enabled" : "disabled");
	print_features_and_scope();
}

static void print_status(void)
{
	printf("latr %s is %s\n", sysfs_read("version").text,
	       sysfs_number(".", "enabled") ? "enabled" : "disabled");
	print_features_and_scope();
	printf("policy:   %s\n", read_scope().policy ?: sysfs_read("policy").text);
	printf("held:     %llu KiB in %llu states (budget %llu KiB per CPU, deadline %llu ms)\n",
	       sysfs_number("stats", "held_bytes") / 1024, sysfs_number("stats", "pending_states"),
	       sysfs_number(".", "budget_kb"), sysfs_number(".", "deadline_ms"));
	printf("retained: %llu KiB (purges of up to %llu KiB in resident pages)\n",
	       sysfs_number("stats", "retained_bytes") / 1024, sysfs_number(".", "dontneed_max_kb"));
	printf("kept:     %llu KiB of freed frames\n", sysfs_number("stats", "kept_bytes") / 1024);
	printf("IPIs:     %llu avoided and %llu sent since load\n",
	       sysfs_number("stats", "ipis_avoided"), sysfs_number("stats", "ipis_sent"));
}

static void add_targets(struct json_object *parent, const char *key,
			const struct targets *list, enum target_kind kind)
{
	struct json_object *array = json_add_array(parent, key);

	for_each_target(target, list) {
		if (target->kind == kind && kind == CGROUP)
			json_add_text(array, NULL, target->cgroup);
		else if (target->kind == kind)
			json_add_count(array, NULL, target->pid);
	}
}

static void add_matches(struct json_object *array, struct cgroups found)
{
	for (size_t i = 0; i < found.count; i++) {
		struct json_object *match = json_add_object(array, NULL);

		json_add_text(match, "cgroup", found.at[i]);
		json_add_count(match, "processes", count_processes(found.at[i]));
	}
}

/* Only the rules for cgroups: one for a process ends with that process, so it always matches. */
static void add_rules(struct json_object *array, const char *verb, const struct targets *list)
{
	struct json_object *rule;

	for_each_target(target, list) {
		if (target->kind != CGROUP)
			continue;
		rule = json_add_object(array, NULL);
		json_add_text(rule, "rule", verb);
		json_add_text(rule, "name", target->cgroup);
		json_add_bool(rule, "pattern", target->pattern);
		if (target->features)
			json_add_words(rule, "features", target->features);
		if (target->policy)
			json_add_text(rule, "policy", target->policy);
		if (sees_all_cgroups())
			add_matches(json_add_array(rule, "matches"), find_cgroups(path_of(target)));
		else
			json_add_null(rule, "matches");
	}
}

static void add_scope(struct json_object *status, const struct scope *scope)
{
	struct json_object *targets = json_add_object(status, "scope");
	struct json_object *rules = json_add_array(status, "cgroup_rules");

	json_add_bool(targets, "system", find_cover(&scope->included, &whole_system));
	add_targets(targets, "cgroups", &scope->included, CGROUP);
	add_targets(targets, "pids", &scope->included, PROCESS);
	add_targets(targets, "excluded_cgroups", &scope->excluded, CGROUP);
	add_targets(targets, "excluded_pids", &scope->excluded, PROCESS);
	add_rules(rules, "include", &scope->included);
	add_rules(rules, "exclude", &scope->excluded);
}

static void print_status_json(void)
{
	struct json_object *status = json_add_object(NULL, NULL), *features;
	struct scope scope = read_scope();

	json_add_text(status, "version", sysfs_read("version").text);
	json_add_bool(status, "enabled", sysfs_number(".", "enabled"));
	for (const struct tunable *each = tunables; each < tunables + NR_TUNABLES; each++) {
		if (each->words[0])
			json_add_text(status, each->name, sysfs_read("%s", each->name).text);
		else
			json_add_count(status, each->name, sysfs_number(".", each->name));
	}
	features = json_add_object(status, "features");
	for (char **name = sysfs_list("features"); *name; name++) {
		struct json_object *feature = json_add_object(features, *name);

		json_add_text(feature, "state", sysfs_read("features/%s/state", *name).text);
		json_add_text(feature, "reason", feature_reason(*name));
	}
	add_scope(status, &scope);
	json_add_count(status, "leases", sysfs_number(".", "leases"));
	print_json(status, 0);
}

static int show_status(int argc, char **argv)
{
	bool json = parse_json_only(argc, argv);

	require_module();
	if (json)
		print_status_json();
	else
		print_status();
	return EXIT_OK;
}

const struct command status_command = {
	.name = "status",
	.run = show_status,
	.arguments = "[--json]",
	.summary = "Show what is on, for whom, and what is unsupported (default)",
};
