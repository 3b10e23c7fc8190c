// SPDX-License-Identifier: GPL-2.0
/*
 * The reclaim feature: swap out and evict pages that no TLB holds any more.
 *
 * Reclaim takes folios off an LRU list in batches. The kernel flushes once for each batch,
 * and once more for each dirty folio in it. We park folios beforehand (see park/park.c), so
 * that it need not flush at all:
 *
 *  - After a batch, we park the next pages of that list with no flush. This look-ahead
 *    gives their epoch time to pass before reclaim comes back for them.
 *  - Before a batch, we park what the look-ahead has missed, under one real flush. We do so
 *    only if the kernel would need more than one, so reclaim never sends more IPIs for it.
 *
 * An open epoch makes the kernel flush for every parked page of that address space. So the
 * reclaimers of one cgroup share a lane, in which parking and unmapping take turns.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/memcontrol.h>
#include <linux/mm_inline.h>
#include <linux/sched/clock.h>

#include "compat/parking.h"
#include "park/park.h"
#include "park/parked_set.h"

#define LANE_BITS	4

/* The look-ahead, in pages. It doubles while reclaim goes on, as readahead does. */
#define MIN_WINDOW	128
#define MAX_WINDOW	1024

#define FEW_FOLIOS	4U

/* The most batches to leave alone, after rounds in which parking could save no IPI. */
#define MAX_SKIP	32U

/* A task that parks nothing for this long has lost its CPU. */
#define STALL_NS	(500 * NSEC_PER_USEC)

/**
 * struct lane - the reclaimers of the cgroups that hash to it
 * @lock: protects the rest. Only ever tried, and its owner waits for nothing
 * @progress: rises with each folio that the owner looks at
 * @skip: batches to leave alone; approximate
 * @in_vain: doubles with each round in a row that could save no IPI
 * @mapped: whether the last batch had a mapped folio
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
	unsigned int progress, skip, in_vain;
	bool mapped;
	struct latr_parking parking;
	unsigned long peeked, window, passed, touched;
	long ahead[2];
	unsigned int nr_next;
	unsigned long next[MAX_WINDOW];
};

static struct lane lanes[1 << LANE_BITS];

LATR_FEATURE(reclaim);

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

	if (latr_parked_none())
		return 0;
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

/*
 * A server's other threads often sleep for a moment, and a batch that is left alone once they
 * are back costs a shootdown for each dirty page. So the first two rounds in vain skip nothing.
 */
static void end_round(struct lane *lane, bool pointless)
{
	latr_parking_publish(&lane->parking);
	if (lane->parking.nr) {
		lane->in_vain = 0;
	} else if (pointless) {
		lane->in_vain = clamp(2 * lane->in_vain, 1U, 4 * MAX_SKIP);
		WRITE_ONCE(lane->skip, latr_guard(PATIENCE) ? lane->in_vain / 4 : MAX_SKIP);
		/* The next look may well be in vain too, so it starts small again. */
		lane->window = 0;
	}
}

/* Returns how many folios of @batch are parked now. */
static long park_now(struct lane *lane, struct list_head *batch)
{
	struct folio *folio;
	long parked = 0;

	if (!latr_parking_begin(&lane->parking, &latr_reclaim_feature, LATR_RECLAIM_PARKED, false))
		return 0;
	list_for_each_entry(folio, batch, lru) {
		parked += latr_park_folio(&lane->parking, folio);
		advance(lane);
	}
	end_round(lane, lane->parking.pointless);
	return parked;
}

static void park_batch(struct lane *lane, struct list_head *batch, unsigned int touched)
{
	long pages = touched, foreseen = 0, missed = 0, dirty = 0;
	struct folio *folio;

	lockdep_assert_held(&lane->lock);
	list_for_each_entry(folio, batch, lru) {
		pages += folio_nr_pages(folio);
		if (!folio_mapped(folio))
			continue;
		if (latr_parked_state(folio) == LATR_PARKED) {
			foreseen++;
		} else {
			missed++;
			dirty += folio_test_swapbacked(folio) || folio_test_dirty(folio);
		}
	}
	lane->mapped = missed || foreseen;
	/* An epoch that is still open takes a flush anyway, which can serve the rest too. */
	if (dirty > 1 || (foreseen && latr_parking_is_open(&lane->parking))) {
		/* The look-ahead is not to blame for what cannot be parked, such as a young page. */
		missed = park_now(lane, batch) - foreseen;
		latr_parking_settle(&lane->parking);
	} else if (!latr_parking_is_open(&lane->parking)) {
		/* With nothing open, this only empties the list of epochs. */
		latr_parking_settle(&lane->parking);
	}

	folio = list_first_entry(batch, struct folio, lru);
	lane->touched += touched;
	if (missed > foreseen)
		lane->ahead[folio_is_file_lru(folio)] = 0;
	if (!lane->skip)
		look_ahead(lane, folio, pages);
}

static void park_next(struct lane *lane)
{
	unsigned int i;

	if (latr_parking_begin(&lane->parking, &latr_reclaim_feature, LATR_RECLAIM_PARKED_AHEAD,
			       false)) {
		for (i = 0; i < lane->nr_next; i++) {
			if (i == MIN_WINDOW / 4 && lane->parking.pointless && !lane->parking.nr)
				break;
			latr_park_pfn(&lane->parking, lane->next[i]);
			advance(lane);
		}
		end_round(lane, lane->parking.pointless || !lane->mapped);
	}
	WRITE_ONCE(lane->nr_next, 0);
}

static unsigned int shrink_parked(struct latr_batch *call)
{
	struct list_head *batch = call->folios;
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

	reclaimed = latr_proceed(shrink, call);
	list_splice(&kept, batch);
	latr_unpark_list(batch);

	if (READ_ONCE(lane->nr_next) && mutex_trylock(&lane->lock)) {
		park_next(lane);
		mutex_unlock(&lane->lock);
	}
	return reclaimed;
}

static void unmap_parked(struct latr_folio_unmap *call)
{
	struct folio *folio = call->folio;
	struct lane *lane = lane_of(folio);

	/* Another reclaimer has parked since our batch began. */
	if (READ_ONCE(lane->parking.nr) && enter(lane)) {
		latr_parking_settle(&lane->parking);
		mutex_unlock(&lane->lock);
	}
	/* Without those flags, a PTE that a TLB may still hold would get a flush of its own. */
	if (LATR_FLAGS_NOT_FOR_PARKED && (latr_parked_is_unreachable(folio) || !latr_guard(OTHER_FLUSH)))
		call->flags &= ~LATR_FLAGS_NOT_FOR_PARKED;
	latr_proceed(folio_unmap, call);
	if (!folio_mapped(folio))
		latr_parked_remove(folio_pfn(folio));
}

static bool reclaims_parked(const struct latr_folio_unmap *call)
{
	return !latr_parked_none() && (call->flags & (TTU_BATCH_FLUSH | TTU_RMAP_LOCKED)) == TTU_BATCH_FLUSH &&
	       latr_parked_state(call->folio) == LATR_PARKED;
}

static int init_reclaim(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(lanes); i++) {
		mutex_init(&lanes[i].lock);
		lanes[i].peeked = jiffies;
	}
	return 0;
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(shrink, NULL, shrink_parked),
	LATR_HANDLE(folio_unmap, reclaims_parked, unmap_parked),
	{}
};

struct latr_feature latr_reclaim_feature = {
	.name = "reclaim",
	.part = {
		.needs = LATR_NEEDS(&latr_park_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(latr_lru_symbols),
		.init = init_reclaim,
		.stop = latr_parking_stop,
	},
};
