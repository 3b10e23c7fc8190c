// SPDX-License-Identifier: GPL-2.0
/*
 * Make, copy and print scopes, which core/scope.h defines. Their text is
 * what /sys/kernel/latr/scope and /proc/latr_lease take. Each line is one of:
 *
 *	feature NAME|default
 *	policy auto|always
 *	include|exclude system
 *	include|exclude pid NUMBER
 *	include|exclude cgroup /PATH
 *	include|exclude pattern /PATH
 *	with feature NAME|default
 *	with policy auto|always
 *
 * A pattern names cgroups too, but with wildcards; see core/scope.c. A `with` makes a
 * section of the rule before it.
 * A text is taken whole or not at all, since a lost line could be an exclusion.
 */
#include "base/latr.h"

#include <linux/cgroup.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/sysfs.h>

#include "control/control.h"

/* @scope may be NULL, which is the empty scope. */
struct latr_scope *latr_scope_copy(const struct latr_scope *scope)
{
	struct latr_scope *copy = kvzalloc(sizeof(*copy), GFP_KERNEL);
	struct latr_memo __percpu *memo = alloc_percpu(struct latr_memo);
	unsigned int i;

	if (!copy || !memo) {
		kvfree(copy);
		free_percpu(memo);
		return ERR_PTR(latr_fail(-ENOMEM, "out of memory"));
	}
	if (scope)
		*copy = *scope;
	else
		copy->policy = LATR_NO_POLICY;
	copy->memo = memo;
	for (i = 0; i < copy->nr_rules; i++)
		get_pid(copy->rules[i].pid);
	return copy;
}

void latr_scope_free(struct latr_scope *scope)
{
	if (!scope)
		return;
	while (scope->nr_rules)
		put_pid(scope->rules[--scope->nr_rules].pid);
	free_percpu(scope->memo);
	kvfree(scope);
}

/* The rule of a process that has gone can never match again. */
static bool is_live(const struct latr_rule *rule)
{
	return !rule->pid || pid_has_task(rule->pid, PIDTYPE_TGID);
}

bool latr_scope_includes_any(const struct latr_scope *scope)
{
	unsigned int i;

	for (i = 0; i < scope->nr_rules; i++)
		if (!scope->rules[i].exclude && is_live(&scope->rules[i]))
			return true;
	return scope->include_system;
}

/* "default" is every supported feature that is not opt-in. */
int latr_add_feature(unsigned long *features, const char *name)
{
	bool all = !strcmp(name, "default");
	const char *refusal = NULL;
	unsigned long chosen = 0;
	unsigned int i;

	for (i = 0; latr_features[i]; i++) {
		const struct latr_feature *feature = latr_features[i];

		if (all ? feature->opt_in : strcmp(name, feature->name))
			continue;
		if (feature->refusal[0])
			refusal = refusal ?: feature->refusal;
		else
			chosen |= BIT(i);
	}
	if (!chosen && refusal)
		return latr_fail(-EOPNOTSUPP, "%s", refusal);
	if (!chosen)
		return latr_fail(-EINVAL, "there is no feature '%.40s'; `latrctl status` lists them",
				 name);
	*features |= chosen;
	return 0;
}

static int parse_pid(struct latr_rule *rule, const char *text)
{
	struct task_struct *task;
	int number;

	if (kstrtoint(text, 10, &number))
		return latr_fail(-EINVAL, "'%.40s' is not a process ID", text);
	if (!number)
		return latr_fail(-ESRCH, "there is no process 0; it stands for one outside this PID namespace");
	rcu_read_lock();
	task = pid_task(find_vpid(number), PIDTYPE_PID);
	rule->pid = task ? get_task_pid(task, PIDTYPE_TGID) : NULL;
	rcu_read_unlock();
	return rule->pid ? 0 : latr_fail(-ESRCH, "there is no process %d", number);
}

static bool sees_the_root_cgroup(void)
{
#ifdef CONFIG_CGROUPS
	return !current->nsproxy->cgroup_ns->root_cset->dfl_cgrp->level;
#else
	return false;
#endif
}

static int check_room(const struct latr_scope *scope, size_t bytes)
{
	if (scope->path_bytes + scope->section_bytes + bytes <= LATR_MAX_PATH_BYTES)
		return 0;
	return latr_fail(-E2BIG, "the cgroups' paths and settings exceed %d bytes; name a common parent",
			 LATR_MAX_PATH_BYTES);
}

static int parse_cgroup(struct latr_scope *scope, struct latr_rule *rule, char *path)
{
	char *end = scope->paths + scope->path_bytes, *name;
	const char *flaw = rule->pattern ? latr_pattern_flaw(path) : NULL;

	if (flaw)
		return latr_fail(-EINVAL, "%s", flaw);
	if (*path != '/')
		return latr_fail(-EINVAL, "a cgroup's path starts with /, as in /proc/PID/cgroup");
	if (strchr(path, '\r'))
		return latr_fail(-EINVAL, "a cgroup's path cannot have a carriage return in it");
	if (!sees_the_root_cgroup())
		return latr_fail(-EPERM, "cgroups can be named only from the host's cgroup namespace");
	if (check_room(scope, strlen(path) + 1))
		return -E2BIG;

	while ((name = strsep(&path, "/"))) {
		if (!strcmp(name, ".") || !strcmp(name, ".."))
			return latr_fail(-EINVAL, "a cgroup's path cannot have . or .. in it");
		if (*name)
			end += sprintf(end, "/%s", name);
	}
	rule->path = scope->path_bytes;
	scope->path_bytes = end + 1 - scope->paths;
	return 0;
}

static int parse_rule(struct latr_scope *scope, bool exclude, char *text)
{
	struct latr_rule *rule = scope->rules + scope->nr_rules;
	const char *kind = strsep(&text, " ");
	int error;

	if (!strcmp(kind, "system") && !text) {
		*(exclude ? &scope->exclude_system : &scope->include_system) = true;
		return 0;
	}
	if (scope->nr_rules == LATR_MAX_RULES)
		return latr_fail(-E2BIG, "a scope has at most %d rules; name a common parent",
				 LATR_MAX_RULES);
	rule->pattern = !strcmp(kind, "pattern");
	if (!strcmp(kind, "pid") && text)
		error = parse_pid(rule, text);
	else if ((rule->pattern || !strcmp(kind, "cgroup")) && text)
		error = parse_cgroup(scope, rule, text);
	else
		error = latr_fail(-EINVAL, "include and exclude take system, pid NUMBER, cgroup /PATH or pattern /PATH");
	if (!error) {
		rule->exclude = exclude;
		rule->policy = LATR_NO_POLICY;
		scope->nr_rules++;
		scope->nr_pid_rules += !!rule->pid;
	}
	return error;
}

static int parse_policy(enum latr_policy *policy, const char *word)
{
	int found = match_string(latr_policy_names, LATR_NO_POLICY, word);

	if (found < 0)
		return latr_fail(-EINVAL, "policy takes auto or always");
	*policy = found;
	return 0;
}

/* A default feature is on or off for all alike, so `default` only says that the section chooses. */
static int parse_section_feature(struct latr_rule *rule, const char *name)
{
	unsigned long feature = 0;
	int error = strcmp(name, "default") ? latr_add_feature(&feature, name) : 0;

	if (feature & ~latr_opt_in_features)
		return latr_fail(-EINVAL, "%s is on or off for all alike; `with feature` takes an opt-in one", name);
	rule->features |= feature;
	rule->has_features = true;
	return error;
}

static int parse_section(struct latr_scope *scope, struct latr_rule *rule, char *text)
{
	const size_t bytes = strlen("with ") + strlen(text) + 1;
	const char *key = strsep(&text, " ");

	if (!rule || rule->pid)
		return latr_fail(-EINVAL, "`with` must follow the inclusion of a cgroup or a pattern");
	if (check_room(scope, bytes))
		return -E2BIG;
	scope->section_bytes += bytes;
	if (text && !strcmp(key, "feature"))
		return parse_section_feature(rule, text);
	if (text && !strcmp(key, "policy"))
		return parse_policy(&rule->policy, text);
	return latr_fail(-EINVAL, "`with` takes feature NAME or policy WORD");
}

/* @open is the rule that a `with` would belong to, or NULL. */
static int parse_line(struct latr_scope *scope, struct latr_rule **open, char *line)
{
	struct latr_rule *next = &scope->rules[scope->nr_rules];
	const char *word = strsep(&line, " ");

	if (line && !strcmp(word, "with"))
		return parse_section(scope, *open, line);
	*open = line && !strcmp(word, "include") && strcmp(line, "system") ? next : NULL;
	if (line && !strcmp(word, "feature"))
		return latr_add_feature(&scope->features, line);
	if (line && !strcmp(word, "policy"))
		return parse_policy(&scope->policy, line);
	if (line && (!strcmp(word, "include") || !strcmp(word, "exclude")))
		return parse_rule(scope, *word == 'e', line);
	return latr_fail(-EINVAL, "each line of a scope is feature, policy, include, exclude or with, and a value");
}

static int parse_lines(struct latr_scope *scope, const char *text)
{
	char *lines = kstrdup(text, GFP_KERNEL), *rest = lines, *line;
	struct latr_rule *open = NULL;
	unsigned int number;
	int error = 0;

	if (!lines)
		return latr_fail(-ENOMEM, "out of memory");
	for (number = 0; !error && (line = strsep(&rest, "\n")); number++)
		if (*line)
			error = parse_line(scope, &open, line);
	kfree(lines);
	/* The other refusals reach latrctl's users too, who never see these lines. */
	if (error == -EINVAL) {
		size_t used = strlen(latr_error);

		snprintf(latr_error + used, sizeof(latr_error) - used, " (line %u)", number);
	}
	return error;
}

struct latr_scope *latr_scope_parse(const char *text)
{
	struct latr_scope *scope = latr_scope_copy(NULL);
	int error = PTR_ERR_OR_ZERO(scope);

	if (error)
		return scope;
	error = parse_lines(scope, text);
	if (!error)
		return scope;
	latr_scope_free(scope);
	return ERR_PTR(error);
}

static int print_settings(char *page, int at, const char *prefix, unsigned long features, enum latr_policy policy)
{
	unsigned int i;

	for (i = 0; latr_features[i]; i++)
		if (features & BIT(i))
			at += sysfs_emit_at(page, at, "%sfeature %s\n", prefix, latr_features[i]->name);
	if (policy != LATR_NO_POLICY)
		at += sysfs_emit_at(page, at, "%spolicy %s\n", prefix, latr_policy_names[policy]);
	return at;
}

/* The arguments of "%s %s %s" for a cgroup rule. */
#define RULE_WORDS(scope, rule) \
	(rule)->exclude ? "exclude" : "include", (rule)->pattern ? "pattern" : "cgroup", \
	(scope)->paths[(rule)->path] ? (scope)->paths + (rule)->path : "/"

int latr_scope_print(const struct latr_scope *scope, char *page)
{
	int length = print_settings(page, 0, "", scope->features, scope->policy);
	const struct latr_rule *rule;

	if (scope->include_system)
		length += sysfs_emit_at(page, length, "include system\n");
	if (scope->exclude_system)
		length += sysfs_emit_at(page, length, "exclude system\n");

	latr_for_each_rule(rule, scope) {
		if (!rule->pid)
			length += sysfs_emit_at(page, length, "%s %s %s\n", RULE_WORDS(scope, rule));
		else if (is_live(rule))
			length += sysfs_emit_at(page, length, "%s pid %d\n", rule->exclude ? "exclude" : "include",
						pid_vnr(rule->pid));
		if (rule->has_features && !rule->features)
			length += sysfs_emit_at(page, length, "with feature default\n");
		length = print_settings(page, length, "with ", rule->features, rule->policy);
	}
	return length;
}

#define TALLY_NAME(id, name) #name " "

/* A line of headings, and one for each cgroup rule of @scope, which may be NULL. */
void latr_scope_print_tallies(const struct latr_scope *scope, struct seq_file *out)
{
	const struct latr_rule *rule;
	enum latr_tally tally;

	seq_puts(out, LATR_TALLIES(TALLY_NAME) "rule\n");
	if (!scope)
		return;
	latr_for_each_rule(rule, scope) {
		if (rule->pid)
			continue;
		for (tally = 0; tally < LATR_NR_TALLIES; tally++)
			seq_printf(out, "%llu ", latr_tally_sum(scope, rule, tally));
		seq_printf(out, "%s %s %s\n", RULE_WORDS(scope, rule));
	}
}
