// SPDX-License-Identifier: GPL-2.0
/* What takes a call into the kernel's cgroups, and the two ways of having a shrinker. */
#include "base/latr.h"

#include <linux/slab.h>
#include <linux/swap.h>

#include "compat/cgroup.h"
#include "compat/symbols.h"

#ifdef CONFIG_MEMCG
LATR_IMPORT(memcg_page_state, unsigned long, struct mem_cgroup *, int);
LATR_IMPORT(page_counter_charge, void, struct page_counter *, unsigned long);
LATR_IMPORT(set_shrinker_bit, void, struct mem_cgroup *, int, int);
#endif

struct latr_symbol *const latr_cgroup_symbols[] = {
#ifdef CONFIG_MEMCG
	&latr_symbol(memcg_page_state),
	&latr_symbol(page_counter_charge),
	&latr_symbol(set_shrinker_bit),
#endif
	NULL
};

#ifdef LATR_THROTTLES_UNDER_LOCKS
LATR_IMPORT(cfs_task_bw_constrained, bool, struct task_struct *);

struct latr_symbol *const latr_quota_symbols[] = { &latr_symbol(cfs_task_bw_constrained), NULL };

bool latr_quota_may_stop_holder(void)
{
	bool constrained;

	/* The task may be moved meanwhile, and its old group be removed. */
	rcu_read_lock();
	constrained = latr_call(cfs_task_bw_constrained)(current);
	rcu_read_unlock();
	return constrained;
}
#else
struct latr_symbol *const latr_quota_symbols[] = { NULL };
#endif

/* This calls through a pointer. Keeping that in this file lets check-calls.sh forbid it in others. */
void latr_cgroup_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}

/* The pages of files on disk that it and those below it have, as of a few seconds ago. */
unsigned long latr_cgroup_cached_pages(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	return latr_call(memcg_page_state)(memcg, NR_INACTIVE_FILE) +
	       latr_call(memcg_page_state)(memcg, NR_ACTIVE_FILE);
#else
	return 0;
#endif
}

/* Charge @counter whatever its limit, as the kernel does for an allocation that must not fail. */
void latr_counter_overdraw(struct page_counter *counter, unsigned long pages)
{
#ifdef CONFIG_MEMCG
	latr_call(page_counter_charge)(counter, pages);
#endif
}

/* Returns NULL if there is no memory. */
struct shrinker *latr_shrinker_add(const struct shrinker *settings)
{
#ifdef LATR_HAVE_SHRINKER_ALLOC
	struct shrinker *shrinker = shrinker_alloc(settings->flags, KBUILD_MODNAME);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = settings->count_objects;
	shrinker->scan_objects = settings->scan_objects;
	shrinker->batch = settings->batch;
	shrinker->seeks = settings->seeks;
	shrinker_register(shrinker);
	return shrinker;
#else
	struct shrinker *shrinker = kmemdup(settings, sizeof(*settings), GFP_KERNEL);

	if (shrinker && !register_shrinker(shrinker, KBUILD_MODNAME))
		return shrinker;
	kfree(shrinker);
	return NULL;
#endif
}

/* This waits for its callbacks. */
void latr_shrinker_remove(struct shrinker *shrinker)
{
#ifdef LATR_HAVE_SHRINKER_ALLOC
	shrinker_free(shrinker);
#else
	unregister_shrinker(shrinker);
	kfree(shrinker);
#endif
}

void latr_shrinker_ask(const struct shrinker *shrinker, struct mem_cgroup *memcg, int node)
{
#ifdef CONFIG_MEMCG
	latr_call(set_shrinker_bit)(memcg, node, shrinker->id);
#endif
}

void latr_account_reclaimed(unsigned long pages)
{
#ifdef LATR_HAVE_ACCOUNT_RECLAIMED
	mm_account_reclaimed_pages(pages);
#else
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += pages;
#endif
}
