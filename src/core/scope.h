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
 * A section is a cgroup rule with settings of its own: the opt-in features of its
 * processes, their policy, or both. Of several sections, a process has the deepest.
 *
 * A scope never changes once a holder points to it. A writer, under
 * latr_control_lock, replaces it whole, so a reader under RCU sees either all of
 * the old rules or all of the new.
 */
#ifndef LATR_SCOPE_H
#define LATR_SCOPE_H

#include <linux/bits.h>
#include <linux/jump_label.h>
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

/* The values of the tunable `policy`. A scope or a section can have one too. */
enum latr_policy { LATR_AUTO, LATR_ALWAYS, LATR_NO_POLICY };

extern const char *const latr_policy_names[LATR_NO_POLICY];

/* On while some scope or section has a policy. */
DECLARE_STATIC_KEY_FALSE(latr_scopes_have_policies);

enum latr_policy latr_scope_policy(struct mm_struct *mm);

/*
 * A tally is one of the main counters, for one cgroup rule of the operator's. A process counts
 * under the deepest rule that excludes it, or else under the deepest that includes it.
 */
#define LATR_TALLIES(X) \
	X(IPIS_AVOIDED, ipis_avoided) X(IPIS_SENT, ipis_sent) X(KERNEL_IPIS, kernel_ipis) \
	X(MUNMAP_DEFERRED, munmap_deferred) X(DONTNEED_ZEROED, dontneed_zeroed) X(REFILLED, refilled)

#define LATR_TALLY_ID(id, name) LATR_TALLY_##id,
enum latr_tally { LATR_TALLIES(LATR_TALLY_ID) LATR_NR_TALLIES };

/* On while the operator has a cgroup rule. */
DECLARE_STATIC_KEY_FALSE(latr_scope_has_tallies);

void latr_scope_tally(struct mm_struct *mm, enum latr_tally tally, u64 count);

/* @mm may be NULL, for work that is no one process's. */
static __always_inline void latr_tally(struct mm_struct *mm, enum latr_tally tally, u64 count)
{
	if (static_branch_unlikely(&latr_scope_has_tallies))
		latr_scope_tally(mm, tally, count);
}

/* Raise both the counter and the tally that are named @id. */
#define latr_count_for(mm, id, count) \
	do { \
		u64 __count = count; \
		latr_count_many(LATR_##id, __count); \
		latr_tally(mm, LATR_TALLY_##id, __count); \
	} while (0)

void latr_count_force(struct mm_struct *mm, enum latr_stat reason, unsigned int ipis);

/* With these limits, the text of any scope fits in a page. The lines of a section count as its path does. */
#define LATR_MAX_RULES		64
#define LATR_MAX_PATH_BYTES	2560

/**
 * struct latr_verdict - what some rules say about a process
 * @included: whether one takes it in
 * @excluded: whether one leaves it out
 * @tally: the number of the rule that it counts under, from 1; or 0
 * @section: the same for its section
 */
struct latr_verdict {
	u16 included:1, excluded:1, tally:7, section:7;
};

/**
 * struct latr_rule - a process or a cgroup, with everything below it
 * @pid: the process, or NULL for a cgroup
 * @path: where the cgroup's path starts in the scope's @paths
 * @pattern: whether wildcards count in that path
 * @exclude: whether it is left out rather than taken in
 * @has_features: whether it is a section that chooses its opt-in features
 * @features: those, as in the scope
 * @policy: that of a section
 *
 * A cgroup goes by its path, so that the rule outlasts the restart of a service.
 */
struct latr_rule {
	struct pid *pid;
	unsigned int path;
	bool pattern, exclude, has_features;
	unsigned long features;
	enum latr_policy policy;
};

/**
 * struct latr_scope - which features a holder wants, and for which processes
 * @features: a bit for each entry of latr_features[]
 * @policy: for the processes that it includes, in place of the tunable
 * @include_system: whether it takes in every process
 * @exclude_system: whether it leaves out every process
 * @nr_rules: how many of @rules are in use
 * @nr_pid_rules: how many of those name a process
 * @path_bytes: how much of @paths is in use
 * @section_bytes: the length of the lines that its sections add to its text
 * @memo: the verdicts on recent cgroups, and the tallies
 * @rules: in the order written
 * @paths: each is empty for the root, or "/a/b"
 */
struct latr_scope {
	unsigned long features;
	enum latr_policy policy;
	bool include_system, exclude_system;
	unsigned int nr_rules, nr_pid_rules, path_bytes, section_bytes;
	struct latr_memo __percpu *memo;
	struct latr_rule rules[LATR_MAX_RULES];
	char paths[LATR_MAX_PATH_BYTES];
};

#define latr_for_each_rule(rule, scope) \
	for (rule = (scope)->rules; rule < (scope)->rules + (scope)->nr_rules; rule++)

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
extern struct latr_holder latr_operator;
struct latr_scope *latr_holder_scope(struct latr_holder *holder);
struct latr_scope *latr_holder_swap(struct latr_holder *holder, struct latr_scope *scope);
void latr_scope_pause(bool pause);
u64 latr_tally_sum(const struct latr_scope *scope, const struct latr_rule *rule, enum latr_tally tally);

#define LATR_MEMO_BITS 5

/**
 * struct latr_memo - one CPU's memory of what a scope's cgroup rules said
 * @slots: each is 0, or a cgroup's ID above the bits of its verdict
 * @tallies: by rule
 *
 * No entry can go stale, so none is ever invalidated. A scope is constant, and
 * its successor starts with empty memos. A version 2 cgroup cannot be renamed or
 * moved. Its 64-bit ID is not 0, and is never given to a later cgroup.
 */
struct latr_memo {
	u64 slots[1 << LATR_MEMO_BITS];
	u64 tallies[LATR_MAX_RULES][LATR_NR_TALLIES];
};

const char *latr_pattern_flaw(const char *pattern);

#endif /* LATR_SCOPE_H */
