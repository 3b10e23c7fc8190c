// SPDX-License-Identifier: GPL-2.0
/*
 * Book each held page where the kernel books it, and give it back when reclaim asks.
 *
 * Reclaim asks a shrinker about one cgroup and node at a time, and only if that pair's bit for the
 * shrinker is set. To book a folio is to set that bit for its own node, and for its own cgroup and
 * each one above. So whoever is short of the memory asks for it, whichever process unmapped it, and
 * also if its own cgroup has since been removed or is protected from reclaim.
 *
 * The kernel clears a bit when a count finds nothing, and then counts again. A part books a page
 * under the lock that its count takes. So either that second count finds the page, or the part finds
 * the bit clear and sets it.
 *
 * A cgroup that is full of page cache reclaims all day, which is no reason to interrupt anybody. So
 * a count gives back only what is proven already, and a scan, which interrupts, is seldom asked for.
 */
#include "base/latr.h"

#include <linux/cpuset.h>
#include <linux/oom.h>
#include <linux/swap.h>

#include "compat/cgroup.h"
#include "compat/gather.h"
#include "core/drain.h"
#include "core/part.h"

/* Reclaim's first pass over a domain of this many pages is enough for one batch. */
#define LARGE_DOMAIN	((SWAP_CLUSTER_MAX << DEF_PRIORITY) * 2)
#define RESERVE		PHYS_PFN(SZ_1M)

static struct shrinker *shrinker;

/*
 * A charge that cannot sleep, as for a BPF map, fails without asking any shrinker. So we leave a
 * cgroup its last pages. One that is full of page cache has none to leave, on the stock kernel either.
 */
static bool needs_its_reserve(struct mem_cgroup *memcg)
{
	return latr_cgroup_lacks(memcg, RESERVE) && latr_cgroup_cached_pages(memcg) < 4 * RESERVE &&
	       latr_guard(RESERVE);
}

/* A page that is about to be mapped has no mapping yet. */
static bool is_of_a_file(struct folio *folio)
{
	return folio->mapping && !folio_test_anon(folio);
}

/*
 * Book @folio, which this CPU's budget has admitted. Returns false if one of its cgroups is paused
 * or cannot spare it, and then the caller must not hold it. A file's page would stay charged anyway.
 */
bool latr_book(struct folio *folio)
{
	int node = folio_nid(folio);
	struct mem_cgroup *memcg;
	bool refused = false;

	rcu_read_lock();
	latr_for_each_limit(memcg, latr_guard(OWN_PAYER) ? folio_memcg(folio) : latr_cgroup_of(current->mm)) {
		/* All of a cgroup's CPUs come by here, so they must not write in vain. */
		if (unlikely(!latr_shrinker_is_asked(shrinker, memcg, node)))
			latr_shrinker_ask(shrinker, memcg, node);
		refused |= latr_is_paused(memcg) ||
			   (latr_cgroup_has_limit(memcg) && !is_of_a_file(folio) && needs_its_reserve(memcg));
	}
	rcu_read_unlock();
	return !refused;
}

static void set_file_hint(const struct address_space *mapping)
{
	unsigned int *hint = latr_file_hint(mapping);

	/* The barrier of xchg() pairs with that in latr_pause(). */
	if (unlikely(READ_ONCE(*hint) != LATR_HINT_SET))
		xchg(hint, LATR_HINT_SET);
}

/* The same for all that an unmap of @mapping, or of no file, has collected. */
bool latr_book_unmap(const struct latr_held *held, const struct address_space *mapping)
{
	bool migrating = latr_is_paused(LATR_ISOLATED_KEY);
	struct latr_held_walk walk = LATR_HELD_WALK(held);
	struct folio *folio;

	if (mapping)
		set_file_hint(mapping);
	while ((folio = latr_held_next(&walk))) {
		if (!latr_book(folio) || (unlikely(migrating) && folio->mapping && !folio_test_lru(folio)))
			return false;
		if (likely(held->one_payer && !migrating))
			break;
	}
	return !latr_is_paused_for(mapping);
}

/* If this is false, latr holds nothing that counts against the limit of @memcg. Needs RCU. */
static bool is_booked(struct mem_cgroup *memcg)
{
	const struct shrinker *open = READ_ONCE(shrinker);
	int node;

	for_each_node(node)
		if (open && latr_shrinker_is_asked(open, memcg, node))
			return true;
	return false;
}

/* The root cgroup has no bits. Reclaim asks about it whenever a whole node is short. */
static struct latr_drain domain_of(const struct shrink_control *control, nodemask_t *nodes)
{
	struct mem_cgroup *memcg = latr_cgroup_unless_root(control->memcg);

	init_nodemask_of_node(nodes, control->nid);
	return (struct latr_drain){
		LATR_DOMAIN, .memcg = memcg, .nodes = nodes,
		.wait = memcg && latr_cgroup_lacks(memcg, PTRS_PER_PTE)
	};
}

/* Reclaim's priority says nothing of the size of a large domain, so there we scale our share down. */
static unsigned long count(struct shrinker *unused, struct shrink_control *control)
{
	nodemask_t nodes;
	const struct latr_drain drain = domain_of(control, &nodes);
	unsigned long pages = latr_guard(RECLAIM) ? PFN_UP(latr_holds(&drain)) : 0;
	unsigned long size = drain.memcg ? latr_cgroup_pages(drain.memcg) : node_present_pages(control->nid);

	return DIV_ROUND_UP(pages, size / LARGE_DOMAIN ?: 1) ?: SHRINK_EMPTY;
}

/* One flush proves everything, so it all goes at once. */
static unsigned long scan(struct shrinker *unused, struct shrink_control *control)
{
	nodemask_t nodes;
	const struct latr_drain drain = domain_of(control, &nodes);

	latr_account_reclaimed(PHYS_PFN(latr_drain(&drain)));
	return SHRINK_STOP;
}

/*
 * At priority P, reclaim looks at 1 in 2^P of a domain's pages, and it lowers P until it has freed
 * SWAP_CLUSTER_MAX. With these settings it calls scan() once 4 in 2^P of ours make that many, or all
 * of ours. That is when we hold about an eighth of the domain, or when reclaim is failing.
 */
static int open_books(void)
{
	shrinker = latr_shrinker_add(&(struct shrinker){
		.count_objects = count, .scan_objects = scan, .batch = SWAP_CLUSTER_MAX, .seeks = 1,
		.flags = SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE | SHRINKER_NONSLAB,
	});
	return shrinker ? 0 : latr_fail(-ENOMEM, "no memory for a shrinker");
}

/* Nothing may be booked any more, nor is_booked() be running. */
static void close_books(void)
{
	if (shrinker)
		latr_shrinker_remove(shrinker);
	shrinker = NULL;
}

/*
 * In three places the kernel draws a conclusion about a domain without reclaim, or without a look at
 * what reclaim has achieved.
 */

/* From here until latr_resume() of its cgroup, the domain has as much room as on the stock kernel. */
static void pause_and_drain(struct mem_cgroup *memcg, const nodemask_t *nodes)
{
	latr_pause(memcg ?: LATR_ALL_KEYS);
	latr_drain(&(struct latr_drain){ LATR_DOMAIN, .memcg = memcg, .nodes = nodes, .wait = true });
}

/* Only the allocator knows all of its rules, so ask it for such a page, and for no reclaim. */
static bool nodes_have_room(const struct oom_control *control)
{
	gfp_t gfp = (control->gfp_mask & GFP_ZONEMASK) | __GFP_HARDWALL | __GFP_NOMEMALLOC | __GFP_NOWARN;
	struct folio *folio = __folio_alloc(gfp, control->order, numa_mem_id(),
					    (nodemask_t *)control->nodemask);

	if (folio)
		folio_put(folio);
	return folio;
}

/*
 * Reclaim has just asked for our pages. But it may skip a shrinker for a busy lock, and we may have
 * begun to hold others since. If there is room, report progress, and the caller tries again.
 */
static bool drain_then_kill(struct latr_oom *oom)
{
	const struct oom_control *control = oom->control;
	struct mem_cgroup *memcg = control->memcg;
	bool progress;

	pause_and_drain(memcg, memcg ? NULL : control->nodemask ?: &cpuset_current_mems_allowed);
	progress = memcg ? !latr_cgroup_lacks(memcg, BIT(control->order)) : nodes_have_room(control);
	latr_resume(memcg ?: LATR_ALL_KEYS);
	return progress || latr_proceed(oom, oom);
}

/*
 * Two kills are not for want of memory. SysRq asks for one with an order of -1, and kswapd with no
 * zones, when the working set is younger than MGLRU's min_ttl_ms.
 */
static bool kill_may_be_needless(const struct latr_oom *oom)
{
	const struct oom_control *control = oom->control;

	return latr_holds_anything() && control->order != -1 &&
	       (control->memcg || control->zonelist || !latr_guard(WANTED_KILL)) && latr_guard(OOM);
}

/*
 * Version 1 of cgroups refuses a lower limit as soon as the LRU lists yield nothing, whatever a
 * shrinker has freed. So a refusal stands only if it comes while we hold nothing of that cgroup.
 */
static ssize_t set_limit(struct latr_limit_write *write)
{
	ssize_t result = latr_proceed(limit_write, write);

	if (result == -EBUSY && latr_guard(LOWER_LIMIT)) {
		pause_and_drain(write->memcg, NULL);
		result = latr_proceed(limit_write, write);
		latr_resume(write->memcg);
	}
	return result;
}

static bool lacks_huge_page(struct mem_cgroup *memcg)
{
	return latr_cgroup_lacks(memcg, PTRS_PER_PTE);
}

/*
 * This fault gives up on a huge page without any reclaim. khugepaged would later charge
 * a huge page on top of the small ones, which in a full cgroup brings the OOM killer.
 */
static void before_huge_fault(const struct latr_fault *fault)
{
	struct mem_cgroup *own = get_mem_cgroup_from_mm(fault->vma->vm_mm), *memcg;

	latr_for_each_limit(memcg, own) {
		const struct latr_drain drain = { LATR_DOMAIN, .memcg = memcg };

		if (lacks_huge_page(memcg) && latr_holds(&drain) && lacks_huge_page(memcg))
			latr_drain(&drain);
	}
	latr_cgroup_put(own);
}

static bool huge_fault_lacks_room(const struct latr_fault *fault)
{
	unsigned long start = fault->address & PMD_MASK;
	struct mem_cgroup *memcg;
	bool lacks = false;

	if (start < fault->vma->vm_start || start + PMD_SIZE > fault->vma->vm_end ||
	    !latr_holds_anything())
		return false;
	rcu_read_lock();
	latr_for_each_limit(memcg, latr_cgroup_of(fault->vma->vm_mm))
		lacks |= lacks_huge_page(memcg) && is_booked(memcg);
	rcu_read_unlock();
	return lacks && latr_guard(HUGE_FAULT);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(oom, kill_may_be_needless, drain_then_kill),
	LATR_HANDLE(limit_write, NULL, set_limit),
	LATR_HANDLE(huge_fault, huge_fault_lacks_room, before_huge_fault),
	{}
};

struct latr_part latr_pressure_part = {
	.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
	.hooks.imports = LATR_IMPORTS(latr_cgroup_symbols),
	.start = open_books,
	.detached = close_books,
};
