/* SPDX-License-Identifier: GPL-2.0 */
/* A shrinker, and the bits that make reclaim ask it about a cgroup. */
#ifndef LATR_COMPAT_SHRINKER_H
#define LATR_COMPAT_SHRINKER_H

#include <linux/memcontrol.h>
#include <linux/shrinker.h>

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

extern struct latr_symbol *const latr_shrinker_symbols[];

#endif /* LATR_COMPAT_SHRINKER_H */
