// SPDX-License-Identifier: GPL-2.0
/*
 * Keep frames as the kernel frees them, hand them out, and give them back. kept.h defines the terms.
 *
 * We step in only where the kernel would free a page, which is after its flush, or after latr's proof
 * if that flush was deferred. So keeping a frame is as safe as freeing it. A kept frame is booked, counts
 * against the budget, and yields that to any other use.
 */
#include "base/latr.h"

#include <linux/cpuset.h>
#include <linux/mempolicy.h>
#include <linux/slab.h>

#include "compat/anon.h"
#include "compat/cgroup.h"
#include "core/drain.h"
#include "core/mm_record.h"
#include "core/scope.h"
#include "core/state_ring.h"
#include "hooks/syscall.h"
#include "kept/kept.h"

/* So many frames can be taken one by one before the budget hears of it. */
#define SLACK		15
#define HINT_BITS	10

struct latr_pockets __percpu *latr_all_pockets;

/* A process needs a record, so that its exit drains its pockets. */
static struct latr_share_kind share_kind = { .size = sizeof(struct latr_share) };

#define for_each_pocket(pocket, all) \
	for (pocket = (all)->pockets; pocket < (all)->pockets + LATR_POCKETS; pocket++)

static const struct mm_struct **owner_of(struct latr_pockets *pockets, const struct latr_pocket *pocket)
{
	return &pockets->owners[pocket - pockets->pockets];
}

/* How many pockets may count in a cgroup's counter, or in one that hashes alike. */
static atomic_t *pockets_in(const struct page_counter *counter)
{
	static atomic_t hints[1 << HINT_BITS];

	return &hints[hash_ptr(counter, HINT_BITS)];
}

static void count_pocket(struct mem_cgroup *payer, int change)
{
	struct mem_cgroup *memcg;

	latr_for_each_limit(memcg, payer) {
		const struct page_counter *counters[] = latr_cgroup_counters(memcg);

		atomic_add(change, pockets_in(counters[0]));
		atomic_add(change, pockets_in(counters[1]));
	}
}

/* Returns false if @memcg is gone already. Needs RCU. */
static bool set_payer(struct latr_pockets *pockets, const struct latr_pocket *pocket, struct mem_cgroup *memcg)
{
	struct mem_cgroup **payer = &pockets->payers[pocket - pockets->pockets];

	if (likely(*payer == memcg))
		return true;
	if (!latr_cgroup_tryget(memcg))
		return false;
	count_pocket(memcg, 1);
	count_pocket(*payer, -1);
	latr_cgroup_put(xchg(payer, memcg));
	return true;
}

static void settle_budget(struct latr_pockets *pockets, struct latr_pocket *pocket)
{
	latr_assert(pocket->nr <= pocket->paid);
	if (pocket->paid > pocket->nr)
		latr_budget_give_back(pockets->cpu, LATR_KEPT_FRAMES, PFN_PHYS(pocket->paid - pocket->nr));
	pocket->paid = pocket->nr;
}

/* Free the @nr oldest frames, and return their bytes. */
static unsigned long free_oldest(struct latr_pockets *pockets, struct latr_pocket *pocket, unsigned int nr)
{
	lockdep_assert_held(&pockets->lock);
	if (nr) {
		latr_frames_free(pocket->frames, nr);
		WRITE_ONCE(pocket->nr, pocket->nr - nr);
		memmove(pocket->frames, pocket->frames + nr, pocket->nr * sizeof(*pocket->frames));
	}
	if (!pocket->nr)
		WRITE_ONCE(pocket->forfeit, false);
	pocket->least -= min(pocket->least, nr);
	settle_budget(pockets, pocket);
	return PFN_PHYS(nr);
}

/* Whether the kernel would give the current task a page of this cgroup and node now. Needs RCU. */
static __always_inline bool is_where_new_pages_go(struct folio *folio)
{
	return (folio_memcg(folio) == latr_cgroup_of(current->mm) || !latr_guard(KEPT_CGROUP)) &&
	       (nr_node_ids == 1 || !latr_guard(KEPT_NODE) ||
		(folio_nid(folio) == numa_mem_id() && node_isset(numa_mem_id(), cpuset_current_mems_allowed)));
}

/* Keeping */

/* The empty pocket that has gone unused for longest, or NULL. */
static struct latr_pocket *find_vacant(struct latr_pockets *pockets)
{
	struct latr_pocket *pocket, *best = NULL;

	for_each_pocket(pocket, pockets)
		if (!READ_ONCE(pocket->nr) && (!best || time_before(READ_ONCE(pocket->freed), READ_ONCE(best->freed))))
			best = pocket;
	return best;
}

/* In these calls a process frees its own memory. In others it may be ending another's. */
static bool caller_gives_memory_back(void)
{
	int nr;

	if (!current->mm || (current->flags & (PF_KTHREAD | PF_MEMALLOC)))
		return false;
	nr = latr_syscall_number();
	return latr_syscall_is(nr, munmap) || latr_syscall_is(nr, madvise) || latr_syscall_is(nr, brk) ||
	       latr_syscall_is(nr, mmap) || latr_syscall_is(nr, mremap);
}

/* Notes the free by itself, and asks for the handler to keep frames or to get the process a pocket. */
static bool free_concerns_us(const struct latr_freeing *freeing)
{
	struct latr_pockets *pockets = raw_cpu_ptr(latr_all_pockets);
	struct latr_pocket *pocket;

	if (!latr_freeing_is_anonymous(freeing) || !caller_gives_memory_back() || !latr_in_scope(current->mm))
		return false;
	pocket = latr_pocket_of(pockets, current->mm);
	if (!pocket)
		return find_vacant(pockets);
	WRITE_ONCE(pocket->freed, jiffies);
	return READ_ONCE(pocket->wanted) || !latr_guard(KEPT_WANTED);
}

static void give_pocket(struct latr_pockets *pockets)
{
	struct latr_pocket *pocket = find_vacant(pockets);

	if (!pocket)
		return;
	WRITE_ONCE(pocket->freed, jiffies);
	WRITE_ONCE(pocket->wanted, 0);
	WRITE_ONCE(*owner_of(pockets, pocket), current->mm);
}

static bool make_ready(struct latr_pockets *pockets, struct latr_pocket *pocket)
{
	struct latr_share *share = latr_share_get(current->mm, &share_kind);

	if (!share)
		return false;
	latr_mm_note_cpu(share->record, pockets->cpu);
	if (likely(pocket->frames))
		return true;
	pocket->frames = kmalloc_array(LATR_POCKET_FRAMES, sizeof(*pocket->frames), GFP_NOWAIT | __GFP_NOWARN);
	queue_delayed_work(latr_workqueue, &pockets->ageing, LATR_SOON);
	return pocket->frames;
}

static void fill(struct latr_pockets *pockets, struct latr_pocket *pocket, struct latr_freeing *freeing)
{
	unsigned int wanted = latr_guard(KEPT_WANTED) ? READ_ONCE(pocket->wanted) : LATR_POCKET_FRAMES;
	unsigned int goal = min(pocket->nr + min(wanted, freeing->nr), LATR_POCKET_FRAMES), kept;

	if (!make_ready(pockets, pocket))
		return;
	if (goal > pocket->paid)
		pocket->paid += PHYS_PFN(latr_budget_take_spare(pockets->cpu, PFN_PHYS(goal - pocket->paid)));
	kept = latr_frames_pick(freeing, pocket->frames, pocket->nr, min(goal, pocket->paid));
	WRITE_ONCE(pocket->nr, pocket->nr + kept);
	WRITE_ONCE(pocket->wanted, wanted - kept);

	rcu_read_lock();
	/* The booking comes under the lock that a drain takes, so that no drain can miss these. */
	if (kept && (!is_where_new_pages_go(pocket->frames[0]) || !latr_book(pocket->frames[0]) ||
		     latr_is_paused_for(NULL) || !set_payer(pockets, pocket, folio_memcg(pocket->frames[0]))))
		free_oldest(pockets, pocket, pocket->nr);
	else
		settle_budget(pockets, pocket);
	rcu_read_unlock();
}

static void keep_frames(struct latr_freeing *freeing)
{
	struct latr_pockets *pockets = raw_cpu_ptr(latr_all_pockets);
	struct latr_pocket *pocket;

	spin_lock(&pockets->lock);
	pocket = latr_pocket_of(pockets, current->mm);
	if (!pocket)
		give_pocket(pockets);
	else if (pockets->open)
		fill(pockets, pocket, freeing);
	spin_unlock(&pockets->lock);
	if (freeing->nr)
		latr_proceed(page_free, freeing);
}

/* Handing out */

/* Whether the kernel would answer this fault with one small page of the local node, and do nothing else. */
bool latr_kept_frames_suit(const struct latr_fault *fault)
{
	const unsigned long allowed = LATR_PLAIN_VM_FLAGS & ~(VM_SHARED | VM_LOCKED | VM_LOCKONFAULT);
	struct vm_area_struct *vma = fault->vma;

	if (!(fault->flags & FAULT_FLAG_WRITE) || !(vma->vm_flags & VM_WRITE) || vma->vm_file ||
	    vma->vm_mm != current->mm)
		return false;
	/* A userfaultfd is among what has a flag of its own. */
	if ((vma->vm_flags & ~allowed) && latr_guard(KEPT_PLAIN))
		return false;
	/* A long-term pin asks for a frame that need never move. */
	if (unlikely(current->flags & PF_MEMALLOC_PIN) && latr_guard(KEPT_PIN))
		return false;
#ifdef CONFIG_NUMA
	if ((vma_policy(vma) || current->mempolicy) && nr_node_ids > 1 && latr_guard(KEPT_POLICY))
		return false;
#endif
	return !latr_may_get_middle_sizes(vma) || !latr_guard(KEPT_SMALL);
}

/* The budget hears of what has been taken once that is more than @slack frames. Needs RCU. */
static __always_inline unsigned int take(struct folio **frames, unsigned int most, unsigned int slack)
{
	struct latr_pockets *pockets = raw_cpu_ptr(latr_all_pockets);
	struct latr_pocket *pocket;
	unsigned int nr = 0;

	spin_lock(&pockets->lock);
	pocket = latr_pocket_of(pockets, current->mm);
	if (unlikely(!pocket || !pocket->nr))
		goto unlock;
	if (unlikely(READ_ONCE(pocket->forfeit) || !is_where_new_pages_go(pocket->frames[pocket->nr - 1]))) {
		free_oldest(pockets, pocket, pocket->nr);
		goto unlock;
	}
	nr = most == 1 ? 1 : min(most, pocket->nr);
	WRITE_ONCE(pocket->nr, pocket->nr - nr);
	memcpy(frames, pocket->frames + pocket->nr, nr * sizeof(*frames));
	pocket->least = min(pocket->least, pocket->nr);
	latr_pocket_want(pocket, nr);
	if (!pocket->nr || pocket->paid - pocket->nr > slack)
		settle_budget(pockets, pocket);
unlock:
	spin_unlock(&pockets->lock);
	return nr;
}

/* A kept frame for the current task to pass to latr_frame_reuse(), or NULL. The caller has locked a PTE. */
struct folio *latr_kept_take(void)
{
	struct folio *folio;

	return take(&folio, 1, SLACK) ? folio : NULL;
}

/* Up to @most of them, which leave the budget at once. All are on one node, and charged to one cgroup. */
unsigned int latr_kept_take_many(struct folio **frames, unsigned int most)
{
	unsigned int nr;

	rcu_read_lock();
	nr = take(frames, most, 0);
	rcu_read_unlock();
	return nr;
}

/* Giving back */

static void vacate(struct latr_pockets *pockets, struct latr_pocket *pocket)
{
	WRITE_ONCE(pocket->wanted, 0);
	set_payer(pockets, pocket, NULL);
	kfree(pocket->frames);
	pocket->frames = NULL;
}

/* Free the frames that are forfeit, and those that no fault has reached for a whole period. */
static void age(struct work_struct *work)
{
	struct latr_pockets *pockets = container_of(work, struct latr_pockets, ageing.work);
	struct latr_pocket *pocket;

	for_each_pocket(pocket, pockets) {
		spin_lock(&pockets->lock);
		free_oldest(pockets, pocket,
			    READ_ONCE(pocket->forfeit) ? pocket->nr : latr_guard(KEPT_AGE) ? pocket->least : 0);
		pocket->least = pocket->nr;
		if (pocket->nr || (pockets->open && time_before(jiffies, pocket->freed + LATR_SOON)))
			queue_delayed_work(latr_workqueue, &pockets->ageing, LATR_SOON);
		else
			vacate(pockets, pocket);
		spin_unlock(&pockets->lock);
	}
}

static void age_now(struct irq_work *hurry)
{
	mod_delayed_work(latr_workqueue, &container_of(hurry, struct latr_pockets, hurry)->ageing, 0);
}

/* Have the frames that count in @counter freed, and return how many they are. */
static long forfeit_frames(const struct page_counter *counter)
{
	long frames = 0;
	int cpu, i;

	for_each_cpu(cpu, &latr_busy_cpus) {
		struct latr_pockets *pockets = per_cpu_ptr(latr_all_pockets, cpu);

		for (i = 0; i < LATR_POCKETS; i++) {
			struct latr_pocket *pocket = &pockets->pockets[i];

			if (!latr_cgroup_pays_into(READ_ONCE(pockets->payers[i]), counter) || !READ_ONCE(pocket->nr))
				continue;
			frames += READ_ONCE(pocket->nr);
			if (!READ_ONCE(pocket->forfeit)) {
				WRITE_ONCE(pocket->forfeit, true);
				irq_work_queue(&pockets->hurry);
			}
		}
	}
	return frames;
}

static __always_inline struct page_counter *first_limit_met(const struct latr_charge *charge)
{
	struct page_counter *counter;

	for (counter = charge->counter; counter; counter = counter->parent)
		if (latr_counter_excess(counter, charge->pages) > 0)
			return counter;
	return NULL;
}

static bool charge_needs_their_room(const struct latr_charge *charge)
{
	const struct page_counter *full = first_limit_met(charge);

	return full && atomic_read(pockets_in(full)) && latr_guard(KEPT_ROOM);
}

/*
 * No charge fails or reclaims for the room that kept frames take up. They cannot be freed in every context
 * that charges, so the cgroup goes over its limit until a worker has done that.
 */
static bool charge_in_their_room(struct latr_charge *charge)
{
	struct page_counter *counter;

	charge->made = true;
	rcu_read_lock();
	for (counter = charge->counter; counter; counter = counter->parent) {
		if (latr_counter_excess(counter, charge->pages) > 0) {
			long frames = forfeit_frames(counter);

			/* Frames leave the usage before they leave their pocket, so none is missed. */
			smp_rmb();
			charge->made &= latr_counter_excess(counter, charge->pages) <= frames;
		}
	}
	rcu_read_unlock();
	/* If the room has come by itself, the kernel can make the charge. */
	charge->made = charge->made && first_limit_met(charge);
	if (charge->made)
		latr_counter_overdraw(charge->counter, charge->pages);
	return latr_proceed(charge, charge);
}

/* How many of a pocket's frames must go for @drain, which has had so many bytes @freed. */
static unsigned int frames_for(const struct latr_drain *drain, struct latr_pockets *pockets,
			       struct latr_pocket *pocket, unsigned long freed)
{
	unsigned int i;

	switch (drain->whom) {
	case LATR_PROCESS:
		return *owner_of(pockets, pocket) == drain->mm ? pocket->nr : 0;
	case LATR_BUDGET:
		return min_t(unsigned long, pocket->nr, PFN_UP(drain->bytes - min(drain->bytes, freed)));
	case LATR_FRAMES:
		for (i = 0; i < pocket->nr; i++)
			if (latr_drain_wants(drain, pocket->frames[i]))
				return pocket->nr;
		return 0;
	default:
		return pocket->nr && latr_drain_wants(drain, pocket->frames[0]) ? pocket->nr : 0;
	}
}

static unsigned long drain_pockets(const struct latr_drain *drain)
{
	struct latr_pocket *pocket;
	unsigned long freed = 0;
	int cpu;

	/* No kept frame is of a file. */
	if (drain->mapping)
		return 0;
	latr_for_each_drained_cpu(cpu, drain) {
		struct latr_pockets *pockets = per_cpu_ptr(latr_all_pockets, cpu);

		spin_lock(&pockets->lock);
		for_each_pocket(pocket, pockets)
			if (pocket->paid)
				freed += free_oldest(pockets, pocket, frames_for(drain, pockets, pocket, freed));
		spin_unlock(&pockets->lock);
	}
	return freed;
}

/* Freeing these interrupts nobody, so a look at what we hold is reason enough. */
static unsigned long hold_nothing(const struct latr_drain *drain)
{
	latr_account_reclaimed(PHYS_PFN(drain_pockets(drain)));
	return 0;
}

static void set_open(bool open)
{
	struct latr_pocket *pocket;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_pockets *pockets = per_cpu_ptr(latr_all_pockets, cpu);

		spin_lock(&pockets->lock);
		pockets->open = open;
		for_each_pocket(pocket, pockets) {
			free_oldest(pockets, pocket, pocket->nr);
			vacate(pockets, pocket);
			WRITE_ONCE(pocket->freed, jiffies - LATR_SOON);
		}
		spin_unlock(&pockets->lock);
	}
}

static int start_kept(void)
{
	set_open(true);
	return 0;
}

static void stop_kept(void)
{
	set_open(false);
}

static void cancel_ageing(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		irq_work_sync(&per_cpu_ptr(latr_all_pockets, cpu)->hurry);
		cancel_delayed_work_sync(&per_cpu_ptr(latr_all_pockets, cpu)->ageing);
	}
}

static int init_kept(void)
{
	int cpu;

	latr_all_pockets = alloc_percpu(struct latr_pockets);
	if (!latr_all_pockets)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct latr_pockets *pockets = per_cpu_ptr(latr_all_pockets, cpu);

		spin_lock_init(&pockets->lock);
		INIT_DELAYED_WORK(&pockets->ageing, age);
		init_irq_work(&pockets->hurry, age_now);
		pockets->cpu = cpu;
	}
	return 0;
}

static void exit_kept(void)
{
	free_percpu(latr_all_pockets);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(page_free, free_concerns_us, keep_frames),
	LATR_HANDLE(charge, charge_needs_their_room, charge_in_their_room),
	{}
};

struct latr_part latr_kept_part = {
	.needs = LATR_NEEDS(&latr_pressure_part),
	.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
	.hooks.imports = LATR_IMPORTS(latr_frame_symbols),
	.share = &share_kind,
	.bypass = latr_frames_bypass,
	.init = init_kept,
	.exit = exit_kept,
	.start = start_kept,
	.stop = stop_kept,
	.detached = cancel_ageing,
	.holds = hold_nothing,
	.drain = drain_pockets,
};
