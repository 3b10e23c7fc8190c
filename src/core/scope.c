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

#include "base/trace.h"
#include "core/scope.h"

/* Anyone can build a long chain of processes, and our callers may hold spinlocks. */
#define MAX_GENERATIONS 128

bool latr_scope_is_everyone __read_mostly;
LIST_HEAD(latr_holders);
struct latr_holder latr_operator;
DEFINE_STATIC_KEY_FALSE(latr_scopes_have_policies);
DEFINE_STATIC_KEY_FALSE(latr_scope_has_tallies);
const char *const latr_policy_names[LATR_NO_POLICY] = { "auto", "always" };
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
static struct latr_verdict judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup);

/* The caller holds the RCU read lock. It may change CPUs here, as a slot is one word. */
static struct latr_verdict cgroup_verdict(const struct latr_scope *scope, struct task_struct *task)
{
	struct cgroup *cgroup = task_dfl_cgroup(task);
	u64 id = cgroup_id(cgroup);
	unsigned int index = hash_64(id, LATR_MEMO_BITS);
	u64 slot = this_cpu_read(scope->memo->slots[index]);
	union {
		struct latr_verdict verdict;
		u16 bits;
	} as = { .bits = slot };

	if (unlikely(slot >> BITS_PER_TYPE(as) != id)) {
		as.verdict = judge_cgroup(scope, cgroup);
		this_cpu_write(scope->memo->slots[index], id << BITS_PER_TYPE(as) | as.bits);
	}
	return as.verdict;
}
#else
/* Such a kernel refuses every cgroup rule. */
#define cgroup_verdict(scope, task) ((struct latr_verdict){})
#endif

static struct latr_verdict verdict_on(const struct latr_scope *scope, struct task_struct *task)
{
	unsigned int pid_rules = scope->nr_pid_rules;
	struct latr_verdict verdict = {};
	const struct latr_rule *rule;

	if (scope->nr_rules > pid_rules)
		verdict = cgroup_verdict(scope, task);
	verdict.included |= scope->include_system;
	verdict.excluded |= scope->exclude_system;
	for (rule = scope->rules; pid_rules && !verdict.excluded; rule++) {
		if (!rule->pid)
			continue;
		pid_rules--;
		if (rule->exclude)
			verdict.excluded = descends_from(task, rule);
		else if (!verdict.included)
			verdict.included = descends_from(task, rule);
	}
	return verdict;
}

/* Those that @scope wants for the processes of @section, which may be NULL. */
static unsigned long features_in(const struct latr_scope *scope, const struct latr_rule *section)
{
	return section && section->has_features ?
	       (scope->features & ~latr_opt_in_features) | section->features : scope->features;
}

static const struct latr_rule *section_of(const struct latr_scope *scope, struct latr_verdict verdict)
{
	return verdict.section ? &scope->rules[verdict.section - 1] : NULL;
}

/* An inclusion counts only if its holder wants one of @features. An exclusion always does. */
static bool task_in_scope(struct task_struct *task, unsigned long features)
{
	struct latr_holder *holder;
	bool included = false;

	list_for_each_entry_rcu(holder, &latr_holders, node) {
		const struct latr_scope *scope = rcu_dereference(holder->scope);
		struct latr_verdict verdict;

		if (!scope)
			continue;
		verdict = verdict_on(scope, task);
		if (verdict.excluded)
			return false;
		if (verdict.included &&
		    (features_in(scope, section_of(scope, verdict)) & features & ~READ_ONCE(holder->vetoed)))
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

/* That of the newest holder that has one for @mm, or LATR_NO_POLICY. */
enum latr_policy latr_scope_policy(struct mm_struct *mm)
{
	enum latr_policy policy = LATR_NO_POLICY;
	struct latr_holder *holder;
	struct task_struct *owner;

	rcu_read_lock();
	owner = owner_of(mm);
	list_for_each_entry_rcu(holder, &latr_holders, node) {
		const struct latr_scope *scope = rcu_dereference(holder->scope);
		const struct latr_rule *section;
		struct latr_verdict verdict;

		if (!scope || !owner)
			continue;
		verdict = verdict_on(scope, owner);
		section = section_of(scope, verdict);
		if (section && section->policy != LATR_NO_POLICY)
			policy = section->policy;
		else if (verdict.included && scope->policy != LATR_NO_POLICY)
			policy = scope->policy;
	}
	rcu_read_unlock();
	return policy;
}

void latr_scope_tally(struct mm_struct *mm, enum latr_tally tally, u64 count)
{
	const struct latr_scope *scope;
	struct task_struct *owner;
	unsigned int number;

	rcu_read_lock();
	scope = rcu_dereference(latr_operator.scope);
	owner = mm ? owner_of(mm) : NULL;
	number = scope && owner ? cgroup_verdict(scope, owner).tally : 0;
	if (number)
		this_cpu_add(scope->memo->tallies[number - 1][tally], count);
	rcu_read_unlock();
}

/* Record a flush that latr needed after all, unless it interrupts no other CPU. */
void latr_count_force(struct mm_struct *mm, enum latr_stat reason, unsigned int ipis)
{
	if (!ipis)
		return;
	latr_count(reason);
	latr_count_for(mm, IPIS_SENT, ipis);
	trace_latr_force(reason);
}

u64 latr_tally_sum(const struct latr_scope *scope, const struct latr_rule *rule, enum latr_tally tally)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(scope->memo, cpu)->tallies[rule - scope->rules][tally]);
	return sum;
}

/* A rule that is in both scopes goes on counting. Nobody counts in @from any more. */
static void move_tallies(struct latr_scope *to, struct latr_scope *from)
{
	const struct latr_rule *old, *new;
	enum latr_tally tally;

	latr_for_each_rule(old, from) {
		latr_for_each_rule(new, to) {
			if (old->pid || new->pid || old->exclude != new->exclude ||
			    strcmp(from->paths + old->path, to->paths + new->path))
				continue;
			for (tally = 0; tally < LATR_NR_TALLIES; tally++) {
				u64 sum = latr_tally_sum(from, old, tally);

				this_cpu_sub(from->memo->tallies[old - from->rules][tally], sum);
				this_cpu_add(to->memo->tallies[new - to->rules][tally], sum);
			}
		}
	}
}

/* The features that some holder wants for every process, and that nobody excludes any from. */
static unsigned long wanted_everywhere(void)
{
	struct latr_holder *holder;
	unsigned long features = 0;

	list_for_each_entry(holder, &latr_holders, node) {
		const struct latr_scope *scope = latr_holder_scope(holder);
		const struct latr_rule *rule;
		unsigned long wanted;

		if (!scope)
			continue;
		if (scope->exclude_system)
			return 0;
		wanted = scope->include_system ? scope->features & ~holder->vetoed : 0;
		latr_for_each_rule(rule, scope) {
			if (rule->exclude)
				return 0;
			wanted &= features_in(scope, rule);
		}
		features |= wanted;
	}
	return paused ? 0 : features;
}

static bool any_policy(void)
{
	struct latr_holder *holder;

	list_for_each_entry(holder, &latr_holders, node) {
		const struct latr_scope *scope = latr_holder_scope(holder);
		const struct latr_rule *rule;

		if (!scope)
			continue;
		if (scope->policy != LATR_NO_POLICY)
			return true;
		latr_for_each_rule(rule, scope)
			if (rule->policy != LATR_NO_POLICY)
				return true;
	}
	return false;
}

static void set_key(struct static_key_false *key, bool on)
{
	if (on)
		static_branch_enable(key);
	else
		static_branch_disable(key);
}

/* These flags spare the usual scope the search through its rules. */
static void update_shortcuts(void)
{
	const struct latr_scope *chosen = latr_holder_scope(&latr_operator);
	unsigned long everywhere = wanted_everywhere();
	unsigned int i;

	set_key(&latr_scopes_have_policies, any_policy());
	set_key(&latr_scope_has_tallies, chosen && chosen->nr_rules > chosen->nr_pid_rules);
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
	if (old && scope)
		move_tallies(scope, old);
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

/*
 * 0 unless @path covers @cgroup, and else 1 more than its depth. A cgroup keeps its ancestors alive,
 * and their names never change.
 */
static int cover(const char *path, bool pattern, struct cgroup *cgroup)
{
	int level;

	for (level = 1; *path && level <= cgroup->level; level++) {
		const char *name = (__force const char *)cgroup_ancestor(cgroup, level)->kn->name;
		const char *end = strchrnul(++path, '/');

		if (path + str_has_prefix(path, name) != end && !(pattern && match_name(path, end, name)))
			return 0;
		path = end;
	}
	return *path ? 0 : level;
}

/* The verdict of @scope's cgroup rules. At one depth a path beats a pattern, and else the last counts. */
static struct latr_verdict judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup)
{
	int best[2] = {}, best_section = 0;
	struct latr_verdict verdict = {};
	const struct latr_rule *rule;

	latr_for_each_rule(rule, scope) {
		int depth = rule->pid ? 0 : cover(scope->paths + rule->path, rule->pattern, cgroup);
		int rank = 2 * depth + !rule->pattern;

		if (!depth)
			continue;
		verdict.included |= !rule->exclude;
		verdict.excluded |= rule->exclude;
		if (rule->exclude == verdict.excluded && rank >= best[rule->exclude]) {
			best[rule->exclude] = rank;
			verdict.tally = rule - scope->rules + 1;
		}
		if ((rule->has_features || rule->policy != LATR_NO_POLICY) && rank >= best_section) {
			best_section = rank;
			verdict.section = rule - scope->rules + 1;
		}
	}
	return verdict;
}

#endif
