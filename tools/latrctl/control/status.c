// SPDX-License-Identifier: GPL-2.0
/* latrctl status, and the part of it that follows every change. */
#include "control/matches.h"
#include "control/status.h"
#include "module/module.h"

static void print_targets_json(const char *key, const struct targets *list, enum target_kind kind)
{
	const char *comma = "";

	printf(", \"%s\": [", key);
	for_each_target(target, list) {
		if (target->kind != kind)
			continue;
		fputs(comma, stdout);
		if (kind == CGROUP)
			print_json_string(target->cgroup);
		else
			printf("%d", target->pid);
		comma = ", ";
	}
	putchar(']');
}

static void print_scope_json(const struct scope *scope)
{
	printf("{\"system\": %s",
	       find_cover(&scope->included, &(struct target){ WHOLE_SYSTEM }) ? "true" : "false");
	print_targets_json("cgroups", &scope->included, CGROUP);
	print_targets_json("pids", &scope->included, PROCESS);
	print_targets_json("excluded_cgroups", &scope->excluded, CGROUP);
	print_targets_json("excluded_pids", &scope->excluded, PROCESS);
	putchar('}');
}

static void print_status_json(void)
{
	char **first = sysfs_list("features");
	struct scope scope = read_scope();

	fputs("{\"version\": ", stdout);
	print_json_string(sysfs_read("version").text);
	printf(", \"enabled\": %s", sysfs_number(".", "enabled") ? "true" : "false");
	for (size_t i = 0; i < NR_TUNABLES; i++)
		printf(tunables[i].words[0] ? ", \"%s\": \"%s\"" : ", \"%s\": %s", tunables[i].name,
		       sysfs_read("%s", tunables[i].name).text);
	fputs(", \"features\": {", stdout);
	for (char **name = first; *name; name++) {
		printf("%s\"%s\": {\"state\": ", name == first ? "" : ", ", *name);
		print_json_string(sysfs_read("features/%s/state", *name).text);
		fputs(", \"reason\": ", stdout);
		print_json_string(sysfs_read("features/%s/reason", *name).text);
		putchar('}');
	}
	fputs("}, \"scope\": ", stdout);
	print_scope_json(&scope);
	fputs(", \"cgroup_rules\": ", stdout);
	print_rules_json(&scope);
	printf(", \"leases\": %llu}\n", sysfs_number(".", "leases"));
}

static void print_features_and_scope(void)
{
	unsigned long long leases = sysfs_number(".", "leases");
	struct scope scope = read_scope();

	for (char **name = sysfs_list("features"); *name; name++) {
		struct value reason = sysfs_read("features/%s/reason", *name);

		printf("  %-10s %s%s%s\n", *name, sysfs_read("features/%s/state", *name).text,
		       reason.text[0] ? ": " : "", reason.text);
	}
	if (scope.features.count && !scope.included.count)
		puts("scope:    nothing; the processes that were in it have ended");
	if (scope.features.count)
		print_rules("scope:", &scope.included);
	print_rules("excluded:", &scope.excluded);
	if (leases)
		printf("leases:   %llu, held by `latrctl run` or `latrctl ab`\n", leases);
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
	printf("policy:   %s\n", sysfs_read("policy").text);
	printf("held:     %llu KiB in %llu states (budget %llu KiB per CPU, deadline %llu ms)\n",
	       sysfs_number("stats", "held_bytes") / 1024, sysfs_number("stats", "pending_states"),
	       sysfs_number(".", "budget_kb"), sysfs_number(".", "deadline_ms"));
	printf("retained: %llu KiB (purges of up to %llu KiB in resident pages)\n",
	       sysfs_number("stats", "retained_bytes") / 1024, sysfs_number(".", "dontneed_max_kb"));
	printf("IPIs:     %llu avoided and %llu sent since load\n",
	       sysfs_number("stats", "ipis_avoided"), sysfs_number("stats", "ipis_sent"));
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
