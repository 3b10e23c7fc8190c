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
#include <linux/string.h>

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

/*
 * Compare a cgroup with the cgroup rules of a scope.
 *
 * A rule has a path, which is a list of names. It covers a cgroup if each of
 * those names fits the cgroup's ancestor at that depth. In a plain rule, a name
 * fits only itself. In a pattern it also has the shell's wildcards: *, ? and
 * sets such as [a-f] or [!0-9]. No wildcard matches a slash, and a backslash is
 * an ordinary character, because systemd spells a dash in a name as \x2d.
 *
 * A cgroup is compared when one of its processes first asks, not when it is
 * created. So there is no moment at which a new cgroup has escaped a rule.
 *
 * The kernel's glob_match() does not serve: it takes a backslash as an escape,
 * and on 6.1 a set such as [!a] matches the NUL at the end of the name and reads on.
 */

static bool negates(char letter)
{
	return letter == '!' || letter == '^';
}

/* The ] that closes the set which opens at @set, or NULL. A set's first member may be a ]. */
static const char *end_of_set(const char *set)
{
	set += 1 + negates(set[1]);
	set += *set == ']';
	set += strcspn(set, "]/");
	return *set == ']' ? set : NULL;
}

/* Why @pattern would not match what it does in a shell, or NULL. Only the others are matched. */
const char *latr_pattern_flaw(const char *pattern)
{
	const char *end;

	if (strstr(pattern, "**"))
		return "a * never matches a slash, so ** is no wildcard; write a rule for each depth";
	while ((pattern = strchr(pattern, '['))) {
		end = end_of_set(pattern);
		if (!end)
			return "a [ has no ] in the same name; [[] matches the bracket itself";
		while (++pattern < end)
			if (*pattern == '[' && strchr(":.=", pattern[1]))
				return "classes such as [:digit:] are not supported; write a range such as [0-9]";
	}
	return NULL;
}

#ifdef CONFIG_CGROUPS

static bool set_has(const char *set, const char *end, u8 letter)
{
	bool negated = negates(set[1]);

	for (set += 1 + negated; set < end; set++) {
		u8 low = *set;

		if (set[1] == '-' && set + 2 < end)
			set += 2;
		if (low <= letter && letter <= (u8)*set)
			return !negated;
	}
	return negated;
}

/* What follows the first item of @pattern, if that item matches @letter; else NULL. */
static const char *match_letter(const char *pattern, char letter)
{
	const char *end;

	if (*pattern != '[')
		return *pattern == '?' || *pattern == letter ? pattern + 1 : NULL;
	end = end_of_set(pattern);
	return set_has(pattern, end, letter) ? end + 1 : NULL;
}

/* Whether @pattern, up to @end, matches @name. After a mismatch, the last * takes one more. */
static bool match_name(const char *pattern, const char *end, const char *name)
{
	const char *after_star = NULL, *star_took = NULL;

	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			star_took = name;
			continue;
		}
		pattern = match_letter(pattern, *name++);
		if (pattern)
			continue;
		if (!after_star)
			return false;
		pattern = after_star;
		name = ++star_took;
	}
	return pattern + (*pattern == '*') == end;
}

/* A cgroup keeps its ancestors alive, and their names never change. */
static bool covers(const char *path, bool pattern, struct cgroup *cgroup)
{
	int level;

	for (level = 1; *path && level <= cgroup->level; level++) {
		const char *name = (__force const char *)cgroup_ancestor(cgroup, level)->kn->name;
		const char *end = strchrnul(++path, '/');

		if (path + str_has_prefix(path, name) != end && !(pattern && match_name(path, end, name)))
			return false;
		path = end;
	}
	return !*path;
}

/* The verdict of @scope's cgroup rules. scope.c remembers it. */
unsigned int latr_judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup)
{
	const struct latr_rule *rule;
	unsigned int verdict = 0;

	for (rule = scope->rules; rule < scope->rules + scope->nr_rules; rule++)
		if (!rule->pid && covers(scope->paths + rule->path, rule->pattern, cgroup))
			verdict |= latr_rule_verdict(rule);
	return verdict;
}

#endif
