// SPDX-License-Identifier: GPL-2.0
/*
 * Which address spaces are in scope: those that some claim includes and no
 * claim excludes.
 *
 * The rules are compared with the process at each call. Nothing is cached in
 * it and no cgroup is pinned, so fork, exec, a move between cgroups and the
 * removal of one need no hook.
 */
#include "base/latr.h"

#include <linux/cgroup.h>
#include <linux/rculist.h>
#include <linux/sched/signal.h>

#include "core/scope.h"
#include "core/scope_rules.h"

/* Anyone can build a long chain of processes, and our callers may hold spinlocks. */
#define MAX_GENERATIONS 128

bool latr_scope_is_everyone __read_mostly;
LIST_HEAD(latr_claims);
static bool paused;

/* One task answers for all threads, as it does for the memory controller. */
static struct task_struct *owner_of(struct mm_struct *mm)
{
#ifdef CONFIG_MEMCG
	/*
	 * In the middle of a fork the owner is half built, and after a failed exec it
	 * may be gone. No CPU has run such an mm, so it has no shootdown to save.
	 */
	if (mm != current->mm && (!atomic_read(&mm->mm_users) || cpumask_empty(mm_cpumask(mm))))
		return NULL;
	return rcu_dereference(mm->owner);
#else
	return mm == current->mm ? current->group_leader : NULL;
#endif
}

/* Where the answer is out of reach, it is the one that keeps @task on the stock path. */
static bool descends_from(struct task_struct *task, const struct latr_rule *rule)
{
	unsigned int generation;

	for (generation = 0; generation < MAX_GENERATIONS && pid_alive(task); generation++) {
		if (task_tgid(task) == rule->pid)
			return true;
		/* Every line of parents ends in init or in the idle task. */
		if (task->tgid <= 1)
			return false;
		task = rcu_dereference(task->real_parent);
	}
	return rule->exclude;
}

/* Version 2 cgroups cannot be renamed, and each keeps its ancestors alive. */
static bool lies_in_cgroup(struct task_struct *task, const char *path)
{
#ifdef CONFIG_CGROUPS
	struct cgroup *own = task_dfl_cgroup(task);
	int level;

	for (level = 1; *path && level <= own->level; level++) {
		const char *name = (__force const char *)cgroup_ancestor(own, level)->kn->name;
		size_t length = str_has_prefix(path + 1, name);

		path += 1 + length;
		if (!length || (*path && *path != '/'))
			return false;
	}
#endif
	return !*path;
}

static bool any_rule_covers(const struct latr_scope *scope, bool exclude, struct task_struct *task)
{
	const struct latr_rule *rule;

	if (exclude ? scope->exclude_system : scope->include_system)
		return true;
	for (rule = scope->rules; rule < scope->rules + scope->nr_rules; rule++) {
		if (rule->exclude != exclude)
			continue;
		if (rule->pid ? descends_from(task, rule) :
				lies_in_cgroup(task, scope->paths + rule->path))
			return true;
	}
	return false;
}

static bool task_in_scope(struct task_struct *task, unsigned long features)
{
	struct latr_claim *claim;
	bool included = false;

	list_for_each_entry_rcu(claim, &latr_claims, node) {
		const struct latr_scope *scope = rcu_dereference(claim->scope);

		if (!scope)
			continue;
		if (any_rule_covers(scope, true, task))
			return false;
		if (!included && (scope->features & features & ~READ_ONCE(claim->vetoed)))
			included = any_rule_covers(scope, false, task);
	}
	return included;
}

static bool match(struct mm_struct *mm, unsigned long features)
{
	struct task_struct *owner;
	bool in_scope;

	rcu_read_lock();
	owner = owner_of(mm);
	in_scope = owner && !READ_ONCE(paused) && task_in_scope(owner, features);
	rcu_read_unlock();
	return in_scope || !latr_guard(SCOPE);
}

bool latr_scope_match(struct mm_struct *mm)
{
	return match(mm, ULONG_MAX);
}

bool latr_opted_in(const struct latr_feature *feature, struct mm_struct *mm)
{
	return match(mm, latr_feature_bit(feature));
}

struct latr_scope *latr_claim_scope(struct latr_claim *claim)
{
	return rcu_dereference_protected(claim->scope, lockdep_is_held(&latr_control_lock));
}

static bool excludes_any(const struct latr_scope *scope)
{
	unsigned int i;

	for (i = 0; i < scope->nr_rules; i++)
		if (scope->rules[i].exclude)
			return true;
	return scope->exclude_system;
}

static bool claims_cover_everyone(void)
{
	struct latr_claim *claim;
	bool everyone = false;

	list_for_each_entry(claim, &latr_claims, node) {
		const struct latr_scope *scope = latr_claim_scope(claim);

		if (scope && excludes_any(scope))
			return false;
		everyone |= scope && (scope->features & ~claim->vetoed) && scope->include_system;
	}
	return everyone && !paused;
}

/* While paused, nobody is in scope. */
void latr_scope_pause(bool pause)
{
	WRITE_ONCE(paused, pause);
	WRITE_ONCE(latr_scope_is_everyone, claims_cover_everyone());
}

/* Returns the claim's old scope, which no reader is using any more. */
struct latr_scope *latr_claim_swap(struct latr_claim *claim, struct latr_scope *scope)
{
	struct latr_scope *old = latr_claim_scope(claim);

	rcu_assign_pointer(claim->scope, scope);
	WRITE_ONCE(latr_scope_is_everyone, claims_cover_everyone());
	if (old || scope)
		synchronize_rcu();
	return old;
}
