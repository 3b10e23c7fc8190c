/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which processes latr may work for. A feature asks here before it begins work for an address
 * space, and leaves the call to the kernel if the answer is no.
 *
 * A rule includes or excludes a process or a cgroup, with everything below it.
 * A scope is a set of features with a list of rules. A holder is someone who has
 * a scope: the operator, through /sys/kernel/latr/scope, or a lease, which is an
 * open /proc/latr_lease. A process is in scope if some holder includes it and no
 * holder excludes it.
 *
 * A scope never changes once a holder points to it. A writer, under
 * latr_control_lock, replaces it whole, so a reader under RCU sees either all of
 * the old rules or all of the new.
 */
#ifndef LATR_SCOPE_H
#define LATR_SCOPE_H

#include <linux/bits.h>
#include <linux/list.h>
#include <linux/pid.h>

#include "core/part.h"

/* Every process is included and none is excluded. */
extern bool latr_scope_is_everyone;

bool latr_scope_match(struct mm_struct *mm);

/* For an opt-in feature: whether someone has asked for it for @mm, and not only for others. */
bool latr_opted_in(const struct latr_feature *feature, struct mm_struct *mm);

/*
 * Whether latr may begin lazy work for @mm. Never sleeps, and takes no lock.
 * The answer can change at any time, so nothing that finishes such work may ask.
 */
static inline bool latr_in_scope(struct mm_struct *mm)
{
	return likely(READ_ONCE(latr_scope_is_everyone)) || latr_scope_match(mm);
}

/* With these limits, the text of any scope fits in a page. */
#define LATR_MAX_RULES		64
#define LATR_MAX_PATH_BYTES	2560

/* A verdict is what some rules say about a process: neither of these, one or both. */
#define LATR_INCLUDED		BIT(0)
#define LATR_EXCLUDED		BIT(1)
#define LATR_VERDICT_BITS	2

/**
 * struct latr_rule - a process or a cgroup, with everything below it
 * @pid: the process, or NULL for a cgroup
 * @path: where the cgroup's path starts in the scope's @paths
 * @pattern: whether wildcards count in that path
 * @exclude: whether it is left out rather than taken in
 *
 * A cgroup goes by its path, so that the rule outlasts the restart of a service.
 */
struct latr_rule {
	struct pid *pid;
	unsigned int path;
	bool pattern, exclude;
};

/* The verdict on a process that @rule covers. */
static inline unsigned int latr_rule_verdict(const struct latr_rule *rule)
{
	return rule->exclude ? LATR_EXCLUDED : LATR_INCLUDED;
}

/**
 * struct latr_scope - which features a holder wants, and for which processes
 * @features: a bit for each entry of latr_features[]
 * @include_system: whether it takes in every process
 * @exclude_system: whether it leaves out every process
 * @nr_rules: how many of @rules are in use
 * @nr_pid_rules: how many of those name a process
 * @path_bytes: how much of @paths is in use
 * @memo: the verdicts on recent cgroups
 * @rules: in the order written
 * @paths: each is empty for the root, or "/a/b"
 */
struct latr_scope {
	unsigned long features;
	bool include_system, exclude_system;
	unsigned int nr_rules, nr_pid_rules, path_bytes;
	struct latr_memo __percpu *memo;
	struct latr_rule rules[LATR_MAX_RULES];
	char paths[LATR_MAX_PATH_BYTES];
};

/**
 * struct latr_holder - the operator, or one lease
 * @node: in latr_holders
 * @scope: NULL until it is written
 * @vetoed: features that the operator has switched off since the lease began
 * @revoked: whether the operator has disabled latr since then
 */
struct latr_holder {
	struct list_head node;
	struct latr_scope __rcu *scope;
	unsigned long vetoed;
	bool revoked;
};

/* core/scope.c. Readers need RCU, and writers latr_control_lock. */
extern struct list_head latr_holders;
struct latr_scope *latr_holder_scope(struct latr_holder *holder);
struct latr_scope *latr_holder_swap(struct latr_holder *holder, struct latr_scope *scope);
void latr_scope_pause(bool pause);

#define LATR_MEMO_BITS 5

/**
 * struct latr_memo - one CPU's memory of what a scope's cgroup rules said
 * @slots: each is 0, or a cgroup's ID above the LATR_VERDICT_BITS of its verdict
 *
 * No entry can go stale, so none is ever invalidated. A scope is constant, and
 * its successor starts with empty memos. A version 2 cgroup cannot be renamed or
 * moved. Its 64-bit ID is not 0, and is never given to a later cgroup.
 */
struct latr_memo {
	u64 slots[1 << LATR_MEMO_BITS];
};

const char *latr_pattern_flaw(const char *pattern);
unsigned int latr_judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup);

#endif /* LATR_SCOPE_H */
