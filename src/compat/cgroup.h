/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory cgroups, also on a kernel that has none, and the bits that make reclaim ask a shrinker
 * about one. A pointer to a cgroup needs the RCU read lock.
 */
#ifndef LATR_COMPAT_CGROUP_H
#define LATR_COMPAT_CGROUP_H

#include <linux/memcontrol.h>
#include <linux/shrinker.h>

void latr_cgroup_put(struct mem_cgroup *memcg);
unsigned long latr_cgroup_cached_pages(struct mem_cgroup *memcg);
void latr_counter_overdraw(struct page_counter *counter, unsigned long pages);

extern struct latr_symbol *const latr_cgroup_symbols[], *const latr_quota_symbols[];

/*
 * Whether the current task can be stopped for its CPU quota while it holds a spinlock. PREEMPT_RT allows
 * that, until 6.18 puts off throttling to the return to user space.
 */
#if defined(CONFIG_PREEMPT_RT) && defined(CONFIG_CFS_BANDWIDTH) && !defined(LATR_HAVE_THROTTLE_WORK)
#define LATR_THROTTLES_UNDER_LOCKS
bool latr_quota_may_stop_holder(void);
#else
#define latr_quota_may_stop_holder() false
#endif

/* By how many pages a charge of @pages would exceed the limit of @counter. This reads no usage if there is none. */
static inline long latr_counter_excess(struct page_counter *counter, unsigned long pages)
{
	unsigned long max = READ_ONCE(counter->max);

	return max == PAGE_COUNTER_MAX ? 0 : page_counter_read(counter) + pages - max;
}

#ifdef CONFIG_MEMCG

/* The cgroup that pays for the next page of @mm, or NULL. */
static inline struct mem_cgroup *latr_cgroup_of(struct mm_struct *mm)
{
	struct task_struct *owner = rcu_dereference(mm->owner);

	if (mem_cgroup_disabled() || !owner)
		return NULL;
	return mem_cgroup_from_css(task_css(owner, memory_cgrp_id));
}

/* The cgroup that one of the memory controller's files belongs to. It lasts throughout a write. */
#define latr_cgroup_of_file(file)	mem_cgroup_from_css(of_css(file))

/* From @first upwards, through the cgroups that can have a limit: all but the root. */
#define latr_for_each_limit(memcg, first) \
	for (memcg = (first); memcg && memcg->css.parent; memcg = mem_cgroup_from_css(memcg->css.parent))

static inline struct mem_cgroup *latr_cgroup_unless_root(struct mem_cgroup *memcg)
{
	return memcg && memcg->css.parent ? memcg : NULL;
}

static inline unsigned long latr_cgroup_pages(struct mem_cgroup *memcg)
{
	return page_counter_read(&memcg->memory);
}

/* Whether one cgroup pays for both. This may be false although it does. */
static inline bool latr_same_cgroup(const struct folio *folio, const struct folio *other)
{
	return folio->memcg_data == other->memcg_data;
}

/* This reads no counter, which all of the cgroup's CPUs write. In version 1, memsw's is never lower. */
static inline bool latr_cgroup_has_limit(struct mem_cgroup *memcg)
{
	return READ_ONCE(memcg->memory.max) != PAGE_COUNTER_MAX;
}

/* Whether @pages more would exceed this cgroup's own limit. Version 1 has one with swap too. */
static inline bool latr_cgroup_lacks(struct mem_cgroup *memcg, unsigned long pages)
{
	return latr_counter_excess(&memcg->memory, pages) > 0 ||
	       (!cgroup_subsys_on_dfl(memory_cgrp_subsys) && latr_counter_excess(&memcg->memsw, pages) > 0);
}

/* Its counter of memory, and the one that in version 1 has swap too. */
#define latr_cgroup_counters(memcg)	{ &(memcg)->memory, &(memcg)->memsw }

/* Whether the pages of @payer, which may be NULL, count in @counter. That may be of any controller. */
static inline bool latr_cgroup_pays_into(struct mem_cgroup *payer, const struct page_counter *counter)
{
	struct mem_cgroup *memcg;

	latr_for_each_limit(memcg, payer)
		if (counter == &memcg->memory || (counter == &memcg->memsw && !cgroup_subsys_on_dfl(memory_cgrp_subsys)))
			return true;
	return false;
}

/* Returns false if @memcg, which may be NULL, is gone already. */
static inline bool latr_cgroup_tryget(struct mem_cgroup *memcg)
{
	return !memcg || css_tryget(&memcg->css);
}

static inline bool latr_cgroup_within(struct mem_cgroup *memcg, struct mem_cgroup *ancestor)
{
	return memcg && mem_cgroup_is_descendant(memcg, ancestor);
}

#else

#define latr_cgroup_of(mm)			((struct mem_cgroup *)NULL)
#define latr_cgroup_of_file(file)		((struct mem_cgroup *)NULL)
#define latr_for_each_limit(memcg, first)	for (memcg = NULL; memcg;)
#define latr_cgroup_unless_root(memcg)		((struct mem_cgroup *)NULL)
#define latr_cgroup_pages(memcg)		0UL
#define latr_same_cgroup(folio, other)		true
#define latr_cgroup_has_limit(memcg)		false
#define latr_cgroup_lacks(memcg, pages)		false
#define latr_cgroup_counters(memcg)		{ NULL, NULL }
#define latr_cgroup_pays_into(payer, counter)	false
#define latr_cgroup_tryget(memcg)		true
#define latr_cgroup_within(memcg, ancestor)	false

#endif

struct shrinker *latr_shrinker_add(const struct shrinker *settings);
void latr_shrinker_remove(struct shrinker *shrinker);
void latr_shrinker_ask(const struct shrinker *shrinker, struct mem_cgroup *memcg, int node);
void latr_account_reclaimed(unsigned long pages);

/* Whether the bit needs no setting. The kernel has no function for that. Needs the RCU read lock. */
static inline bool latr_shrinker_is_asked(const struct shrinker *shrinker, struct mem_cgroup *memcg,
					  int node)
{
#ifdef CONFIG_MEMCG
	const struct shrinker_info *info = rcu_dereference(memcg->nodeinfo[node]->shrinker_info);
	unsigned int id = shrinker->id;

	/* Reclaim asks about no such cgroup, and its bits may be too few. */
	if (!(memcg->css.flags & CSS_ONLINE))
		return true;
#ifdef SHRINKER_UNIT_BITS
	return test_bit(id % SHRINKER_UNIT_BITS, info->unit[id / SHRINKER_UNIT_BITS]->map);
#else
	return test_bit(id, info->map);
#endif
#else
	return true;
#endif
}

#endif /* LATR_COMPAT_CGROUP_H */
