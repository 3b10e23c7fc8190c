// SPDX-License-Identifier: GPL-2.0
/*
 * The reclaim feature: swap out and evict pages that no TLB holds any more.
 *
 * Before a batch, whatever of it is not parked yet is parked under one flush.
 * After it, the next pages of the LRU list are parked with no flush at all, so
 * that their epoch passes before reclaim comes back for them.
 *
 * An open epoch makes the kernel flush for every parked page of that address
 * space. So the reclaimers of one cgroup share a lane, in which parking and
 * unmapping take turns.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/memcontrol.h>
#include <linux/mm_inline.h>
#include <linux/sched/clock.h>

#include "compat/mm/parking.h"
#include "compat/hooks/hook.h"
#include "park/park.h"
#include "park/parked_set.h"
#include "park/unpark.h"

#define LANE_BITS	4

/* The look-ahead, in pages. It doubles while reclaim goes on, as readahead does. */
#define MIN_WINDOW	128
#define MAX_WINDOW	1024

#define FEW_FOLIOS	4U

/* Batches to leave alone, after one in which parking could save no IPI. */
#define BACK_OFF	8

/* A task that parks nothing for this long has lost its CPU. */
#define STALL_NS	(500 * NSEC_PER_USEC)

/**
 * struct lane - the reclaimers of the cgroups that hash to it
 * @lock: protects the rest. Only ever tried, and its owner waits for nothing
 * @progress: rises with each folio that the owner looks at
 * @skip: batches to leave alone; approximate
 * @parking: the round in progress, and the epochs to settle
 * @peeked: when @next was last filled, in jiffies
 * @window: how many pages that looked at
 * @passed: how many reclaim has isolated since then
 * @touched: how many of those have turned out to be in use
 * @ahead: for the anonymous and the file list, how many of those are still to come
 * @nr_next: entries in @next
 * @next: the PFNs to park after the batch
 */
struct lane {
	struct mutex lock;
	unsigned int progress, skip;
	struct latr_parking parking;
	unsigned long peeked, window, passed, touched;
	long ahead[2];
	unsigned int nr_next;
	unsigned long next[MAX_WINDOW];
};

static struct lane lanes[1 << LANE_BITS];
static bool active;

static struct lane *lane_of(struct folio *folio)
{
	struct mem_cgroup *memcg;

	rcu_read_lock();
	memcg = folio_memcg(folio);
	rcu_read_unlock();
	return &lanes[hash_ptr(memcg, LANE_BITS)];
}

/* Wait for an owner that is at work, as its parking spares us a flush for each page. */
static bool enter(struct lane *lane)
{
	unsigned int seen = 0;
	u64 since = 0;

	while (!mutex_trylock(&lane->lock)) {
		if (!since || seen != READ_ONCE(lane->progress)) {
			seen = READ_ONCE(lane->progress);
			since = local_clock();
		}
		if (need_resched() || local_clock() - since > STALL_NS) {
			latr_fall_back(LATR_FALLBACK_BUSY);
			return false;
		}
		cpu_relax();
	}
	return true;
}

static void advance(struct lane *lane)
{
	WRITE_ONCE(lane->progress, lane->progress + 1);
}

/* Choose what to park after a batch of @pages, if the next one would outrun the last look. */
static void look_ahead(struct lane *lane, struct folio *isolated, long pages)
{
	long *ahead = &lane->ahead[folio_is_file_lru(isolated)];
	bool rested = time_after(jiffies, lane->peeked + HZ);
	unsigned long window, seen;

	*ahead -= pages;
	lane->passed += pages;
	if (*ahead >= max(pages, MIN_WINDOW / 2L) && !rested)
		return;
	/* The longer a page stays parked, the likelier it is to cost a fault. */
	window = lane->touched > lane->passed / 6 ? lane->window / 2 : lane->window * 2;
	lane->window = clamp_t(unsigned long, rested ? 0 : window, MIN_WINDOW, MAX_WINDOW);
	lane->passed = 0;
	lane->touched = 0;
	lane->peeked = jiffies;
	lane->nr_next = latr_lru_peek(isolated, lane->window, lane->next, &seen);
	*ahead = seen;
}

/*
 * Move to @kept what has been touched since it was parked. Under MADV_RANDOM the
 * kernel would not see that. Reclaim is left half of its batch, unless that
 * is tiny, as it is only under light pressure. Returns the number of folios moved.
 */
static unsigned int keep_touched(struct list_head *batch, struct list_head *kept)
{
	struct folio *folio, *next;
	unsigned int total = 0, moved = 0;

	list_for_each_entry(folio, batch, lru)
		total++;
	list_for_each_entry_safe(folio, next, batch, lru) {
		if (moved < max(total / 2, FEW_FOLIOS) && latr_parked_state(folio) == LATR_TOUCHED) {
			list_move_tail(&folio->lru, kept);
			moved++;
		}
	}
	return moved;
}

static void park_batch(struct lane *lane, struct list_head *batch, unsigned int touched)
{
	struct latr_parking *parking = &lane->parking;
	long pages = touched, parked = 0, missed = 0;
	struct folio *folio;

	if (!latr_parking_begin(parking, &active, LATR_RECLAIM_PARKED, false))
		return;
	list_for_each_entry(folio, batch, lru) {
		bool foreseen = latr_parked_state(folio) == LATR_PARKED;

		pages += folio_nr_pages(folio);
		if (latr_park_folio(parking, folio)) {
			parked++;
			missed += !foreseen;
		}
		advance(lane);
	}
	latr_parking_publish(parking);
	latr_parking_settle(parking);

	folio = list_first_entry(batch, struct folio, lru);
	lane->touched += touched;
	if (2 * missed > parked)
		lane->ahead[folio_is_file_lru(folio)] = 0;
	if (!parked && parking->pointless)
		WRITE_ONCE(lane->skip, BACK_OFF);
	else
		look_ahead(lane, folio, pages);
}

static void park_next(struct lane *lane)
{
	unsigned int i;

	if (latr_parking_begin(&lane->parking, &active, LATR_RECLAIM_PARKED_AHEAD, false)) {
		for (i = 0; i < lane->nr_next; i++) {
			latr_park_pfn(&lane->parking, lane->next[i]);
			advance(lane);
		}
		latr_parking_publish(&lane->parking);
	}
	WRITE_ONCE(lane->nr_next, 0);
}

/* Later kernels have added the last argument. Earlier ones ignore its register. */
LATR_ORIGINAL(shrink_folio_list, unsigned int, struct list_head *, pg_data_t *, void *, void *,
	      bool, void *);

static unsigned int shrink_parked(struct list_head *batch, pg_data_t *node, void *scan_control,
				  void *statistics, bool ignore_references, void *memcg)
{
	struct lane *lane = lane_of(list_first_entry(batch, struct folio, lru));
	unsigned int reclaimed, touched = 0, skip = READ_ONCE(lane->skip);
	LIST_HEAD(kept);

	if (latr_guard(KEEP_TOUCHED))
		touched = keep_touched(batch, &kept);
	if (skip) {
		WRITE_ONCE(lane->skip, skip - 1);
	} else if (!list_empty(batch) && enter(lane)) {
		park_batch(lane, batch, touched);
		mutex_unlock(&lane->lock);
	}

	reclaimed = latr_original(shrink_folio_list)(batch, node, scan_control, statistics,
						     ignore_references, memcg);
	list_splice(&kept, batch);
	latr_unpark_list(batch);

	if (READ_ONCE(lane->nr_next) && mutex_trylock(&lane->lock)) {
		park_next(lane);
		mutex_unlock(&lane->lock);
	}
	latr_wrapper_done();
	return reclaimed;
}

/*
 * Only a batch from an LRU list heeds references. MADV_PAGEOUT has a flush
 * pending from start to end, so the kernel would flush for parked pages too.
 */
static bool batch_is_from_lru(struct ftrace_regs *regs)
{
	return READ_ONCE(active) && !(u8)latr_arg(regs, 4) &&
	       !list_empty((struct list_head *)latr_arg(regs, 0));
}

LATR_WRAPPER(shrink_folio_list, batch_is_from_lru, shrink_parked);

LATR_ORIGINAL(try_to_unmap, void, struct folio *, enum ttu_flags);

static void unmap_parked(struct folio *folio, enum ttu_flags flags)
{
	struct lane *lane = lane_of(folio);

	/* Another reclaimer has parked since our batch began. */
	if (READ_ONCE(lane->parking.nr) && enter(lane)) {
		latr_parking_settle(&lane->parking);
		mutex_unlock(&lane->lock);
	}
	latr_original(try_to_unmap)(folio, flags & ~LATR_FLAGS_NOT_FOR_PARKED);
	if (!folio_mapped(folio))
		latr_parked_remove(folio_pfn(folio));
	latr_wrapper_done();
}

static bool reclaims_parked(struct ftrace_regs *regs)
{
	return (latr_arg(regs, 1) & (TTU_BATCH_FLUSH | TTU_RMAP_LOCKED)) == TTU_BATCH_FLUSH &&
	       latr_parked_state((struct folio *)latr_arg(regs, 0)) == LATR_PARKED;
}

LATR_WRAPPER(try_to_unmap, reclaims_parked, unmap_parked);

void __init latr_reclaim_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(lanes); i++) {
		mutex_init(&lanes[i].lock);
		lanes[i].peeked = jiffies;
	}
}

static int start_reclaim(void)
{
	WRITE_ONCE(active, true);
	return 0;
}

static void stop_reclaim(void)
{
	latr_parking_stop(&active);
}

static struct latr_symbol *const reclaim_symbols[] = {
	&latr_hook(shrink_folio_list),
	&latr_hook(try_to_unmap),
	NULL
};

static struct latr_symbol *const *const reclaim_tables[] = {
	reclaim_symbols,
	latr_lru_symbols,
	NULL
};

static struct latr_hooks reclaim_hooks = { reclaim_tables };

struct latr_feature latr_reclaim_feature = {
	.name = "reclaim",
	.hooks = &reclaim_hooks,
	.base = &latr_park_hooks,
	.bypass = latr_parking_bypass,
	.start = start_reclaim,
	.stop = stop_reclaim,
};
