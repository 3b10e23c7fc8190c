/* SPDX-License-Identifier: GPL-2.0 */
/* A scope: which features someone wants, and for which processes. */
#ifndef LATR_SCOPE_RULES_H
#define LATR_SCOPE_RULES_H

#include <linux/list.h>
#include <linux/pid.h>

/* With these limits, the text of any scope fits in a page. */
#define LATR_MAX_RULES		64
#define LATR_MAX_PATH_BYTES	2560

/**
 * struct latr_rule - a process or a cgroup, with everything below it
 * @pid: the process, or NULL for a cgroup
 * @path: where the cgroup's path starts in the scope's @paths
 * @exclude: whether it is left out rather than taken in
 *
 * A cgroup goes by its path, so that the rule outlasts the restart of a service.
 */
struct latr_rule {
	struct pid *pid;
	unsigned int path;
	bool exclude;
};

/**
 * struct latr_scope - constant once a claim points to it
 * @features: a bit for each entry of latr_features[]
 * @include_system: whether it takes in every process
 * @exclude_system: whether it leaves out every process
 * @nr_rules: how many of @rules are in use
 * @path_bytes: how much of @paths is in use
 * @rules: in the order written
 * @paths: each is empty for the root, or "/a/b"
 */
struct latr_scope {
	unsigned long features;
	bool include_system, exclude_system;
	unsigned int nr_rules, path_bytes;
	struct latr_rule rules[LATR_MAX_RULES];
	char paths[LATR_MAX_PATH_BYTES];
};

/**
 * struct latr_claim - the operator's scope, or that of one lease
 * @node: in latr_claims
 * @scope: NULL until it is written
 * @vetoed: features that the operator has switched off since the lease began
 * @revoked: whether the operator has disabled latr since then
 */
struct latr_claim {
	struct list_head node;
	struct latr_scope __rcu *scope;
	unsigned long vetoed;
	bool revoked;
};

/* scope.c. Readers need RCU, and writers latr_control_lock. */
extern struct list_head latr_claims;
struct latr_scope *latr_claim_scope(struct latr_claim *claim);
struct latr_scope *latr_claim_swap(struct latr_claim *claim, struct latr_scope *scope);
void latr_scope_pause(bool pause);

/* scope_rules.c. The first two return an error pointer if they fail. */
struct latr_scope *latr_scope_parse(const char *text);
struct latr_scope *latr_scope_copy(const struct latr_scope *scope);
void latr_scope_free(struct latr_scope *scope);
int latr_scope_print(const struct latr_scope *scope, char *page);
bool latr_scope_includes_any(const struct latr_scope *scope);
unsigned long latr_feature_bit(const struct latr_feature *feature);
int latr_scope_add_feature(struct latr_scope *scope, const char *name);

#endif /* LATR_SCOPE_RULES_H */
