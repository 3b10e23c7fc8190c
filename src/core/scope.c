// SPDX-License-Identifier: GPL-2.0
/*
 * Decide whether an address space is in scope: whether some holder's rules
 * include its process, and no holder's exclude it. scope.h defines these terms.
 *
 * Each question is answered from the parents and the cgroup that the process has
 * at that moment. Nothing is stored in the process and no cgroup is pinned, so
 * fork, exec, a move between cgroups and the making or removal of one need no hook.
 */
#include "base/latr.h"

#include <linux/cgroup.h>
#include <linux/hash.h>
#include <linux/rculist.h>
#include <linux/sched/signal.h>

#include "core/scope.h"

/* Anyone can build a long chain of processes, and our callers may hold spinlocks. */
#define MAX_GENERATIONS 128

bool latr_scope_is_everyone __read_mostly;
LIST_HEAD(latr_holders);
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

/* If the line of parents is too long or broken, the answer is the one that keeps latr away. */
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

#ifdef CONFIG_CGROUPS
/* The caller holds the RCU read lock. It may change CPUs here, as a slot is one word. */
static unsigned int cgroup_verdict(const struct latr_scope *scope, struct task_struct *task)
{
	struct cgroup *cgroup = task_dfl_cgroup(task);
	u64 id = cgroup_id(cgroup);
	unsigned int index = hash_64(id, LATR_MEMO_BITS);
	u64 slot = this_cpu_read(scope->memo->slots[index]);

	if (unlikely(slot >> LATR_VERDICT_BITS != id)) {
		slot = id << LATR_VERDICT_BITS | latr_judge_cgroup(scope, cgroup);
		this_cpu_write(scope->memo->slots[index], slot);
	}
	return slot & (LATR_INCLUDED | LATR_EXCLUDED);
}
#else
/* Such a kernel refuses every cgroup rule. */
#define cgroup_verdict(scope, task) 0
#endif

static unsigned int verdict_on(const struct latr_scope *scope, struct task_struct *task)
{
	unsigned int verdict = (scope->include_system ? LATR_INCLUDED : 0) |
			       (scope->exclude_system ? LATR_EXCLUDED : 0);
	unsigned int pid_rules = scope->nr_pid_rules;
	const struct latr_rule *rule;

	if (scope->nr_rules > pid_rules)
		verdict |= cgroup_verdict(scope, task);
	for (rule = scope->rules; pid_rules && !(verdict & LATR_EXCLUDED); rule++) {
		if (!rule->pid)
			continue;
		pid_rules--;
		if (!(verdict & latr_rule_verdict(rule)) && descends_from(task, rule))
			verdict |= latr_rule_verdict(rule);
	}
	return verdict;
}

/* An inclusion counts only if its holder wants one of @features. An exclusion always does. */
static bool task_in_scope(struct task_struct *task, unsigned long features)
{
	struct latr_holder *holder;
	bool included = false;

	list_for_each_entry_rcu(holder, &latr_holders, node) {
		const struct latr_scope *scope = rcu_dereference(holder->scope);
		unsigned int verdict = scope ? verdict_on(scope, task) : 0;

		if (verdict & LATR_EXCLUDED)
			return false;
		if (verdict && (scope->features & features & ~READ_ONCE(holder->vetoed)))
			included = true;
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

struct latr_scope *latr_holder_scope(struct latr_holder *holder)
{
	return rcu_dereference_protected(holder->scope, lockdep_is_held(&latr_control_lock));
}

static bool excludes_any(const struct latr_scope *scope)
{
	unsigned int i;

	for (i = 0; i < scope->nr_rules; i++)
		if (scope->rules[i].exclude)
			return true;
	return scope->exclude_system;
}

/* The features that some holder wants for every process, and that nobody excludes any from. */
static unsigned long wanted_everywhere(void)
{
	struct latr_holder *holder;
	unsigned long features = 0;

	list_for_each_entry(holder, &latr_holders, node) {
		const struct latr_scope *scope = latr_holder_scope(holder);

		if (scope && excludes_any(scope))
			return 0;
		if (scope && scope->include_system)
			features |= scope->features & ~holder->vetoed;
	}
	return paused ? 0 : features;
}

/* These flags spare the usual scope the search through its rules. */
static void update_shortcuts(void)
{
	unsigned long everywhere = wanted_everywhere();
	unsigned int i;

	WRITE_ONCE(latr_scope_is_everyone, !!everywhere);
	for (i = 0; latr_features[i]; i++)
		WRITE_ONCE(latr_features[i]->everywhere, !!(everywhere & BIT(i)));
}

/* While paused, nobody is in scope. */
void latr_scope_pause(bool pause)
{
	WRITE_ONCE(paused, pause);
	update_shortcuts();
}

/* Returns the holder's old scope, which no reader is using any more. */
struct latr_scope *latr_holder_swap(struct latr_holder *holder, struct latr_scope *scope)
{
	struct latr_scope *old = latr_holder_scope(holder);

	rcu_assign_pointer(holder->scope, scope);
	update_shortcuts();
	if (old || scope)
		synchronize_rcu();
	return old;
}
