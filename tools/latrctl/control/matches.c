// SPDX-License-Identifier: GPL-2.0
/* The part of status that says what each rule of the scope matches now. */
#include <stdio.h>

#include "control/matches.h"
#include "module/module.h"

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

void print_rules(const char *label, const struct targets *list)
{
	const struct target *everything = find_cover(list, &(struct target){ WHOLE_SYSTEM });

	for_each_target(rule, list) {
		if (everything && rule != everything)
			continue;
		printf("%-*s%s", LABEL_WIDTH, label, terminal_text(describe_target(rule)));
		label = "";
		if (rule->kind != CGROUP)
			putchar('\n');
		else if (sees_all_cgroups())
			print_matches(rule);
		else
			puts(" (matches unknown: the host's cgroup2 is not mounted here)");
	}
}

static void print_matches_json(const struct target *rule)
{
	struct cgroups found = find_cgroups(path_of(rule));

	putchar('[');
	for (size_t i = 0; i < found.count; i++) {
		printf("%s{\"cgroup\": ", i ? ", " : "");
		print_json_string(found.at[i]);
		printf(", \"processes\": %zu}", count_processes(found.at[i]));
	}
	putchar(']');
}

static void print_list_json(const char *verb, const struct targets *list, const char **comma)
{
	for_each_target(rule, list) {
		if (rule->kind != CGROUP)
			continue;
		printf("%s{\"rule\": \"%s\", \"name\": ", *comma, verb);
		print_json_string(rule->cgroup);
		printf(", \"pattern\": %s, \"matches\": ", rule->pattern ? "true" : "false");
		if (sees_all_cgroups())
			print_matches_json(rule);
		else
			fputs("null", stdout);
		putchar('}');
		*comma = ", ";
	}
}

/* Only the rules for cgroups: one for a process ends with that process, so it always matches. */
void print_rules_json(const struct scope *scope)
{
	const char *comma = "";

	putchar('[');
	print_list_json("include", &scope->included, &comma);
	print_list_json("exclude", &scope->excluded, &comma);
	putchar(']');
}
