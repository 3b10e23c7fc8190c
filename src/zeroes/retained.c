// SPDX-License-Identifier: GPL-2.0
/*
 * Remember which pages are retained, and decide when they are released.
 *
 * Each CPU has a table of chunks. A page is released once it has gone a whole period without
 * being cleared again, and sooner if the table or its account of the budget is full.
 *
 * The invariant: every retained page is in some table, from before it is cleared or mapped
 * until a release has judged it. A page is cleared or mapped only under that table's lock.
 *
 * Lock order: mmap or VMA lock, table, a ring's reaper, anon_vma, page table. Nobody waits for
 * memory under a table's lock, so the OOM killer may wait for that lock.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "compat/mm/anon.h"
#include "compat/mm/cgroup.h"
#include "compat/mm/marks.h"
#include "core/state_ring.h"
#include "zeroes/pieces.h"
#include "zeroes/zero_release.h"

#define PERIOD		(HZ / 4)
/* Naps of half a millisecond: longer than a release takes, unless its task has lost the CPU. */
#define MAX_NAPS	100
#define MAX_CHUNKS	256
#define SLOT_BITS	9
#define INDEX_BITS	13
/* A range of more chunks than this is not worth filtering. */
#define FEW_CHUNKS	64
/*
 * A page with a stray reference three times in a row is in a pipe or a socket, which is a
 * use. Migration gets a hundred tries, but no more: it may be waiting for us.
 */
#define MAX_STRIKES	100
#define REFERENCE_STRIKES 34

/* @slots is an open hash table of the first @nr @chunks. */
struct store {
	unsigned int nr;
	struct latr_chunk chunks[MAX_CHUNKS];
	struct latr_chunk *slots[1 << SLOT_BITS];
	struct latr_zero_batch batch;
};

struct latr_retained {
	struct mutex lock;	/* protects @store, which is NULL while the mechanism is off */
	struct store *store;
	struct delayed_work ageing;
	int cpu;
	bool wanted;		/* a purge waits for @lock, so a new one lets it go first */
	bool stuck;		/* a purge has given up on the present holder of @lock */
};

static DEFINE_PER_CPU_ALIGNED(struct latr_retained, tables);

/* For each hash of an index, how many chunks of all tables have it. Filters read this. */
static atomic_t indexes[1 << INDEX_BITS];

LATR_IMPORT_AS(drain_lru_batches, "lru_add_drain_all", void, void);

struct latr_symbol *const latr_release_symbols[] = { &latr_symbol(drain_lru_batches), NULL };

/* A purge is lazy until it proves wasteful. A read is not, until writes keep following it. */
static void init_share(struct latr_share *share)
{
	struct latr_habit *habits = container_of(share, struct latr_zeroes, share)->habits;

	habits[LATR_FOR_LAZY_FREE].spares_no_fault = true;
	habits[LATR_FOR_ZERO_PAGE].unused = LATR_ALL_PAGES;
}

struct latr_share_kind latr_zeroes_kind = {
	.size = sizeof(struct latr_zeroes),
	.has_cpus = true,
	.init = init_share,
};

#define for_each_chunk(chunk, store) \
	for (chunk = (store)->chunks; chunk < (store)->chunks + (store)->nr; chunk++)

/* The chunks that may have the index @first, and after them an empty slot. */
#define for_each_slot(slot, store, first) \
	for (slot = &(store)->slots[hash_long(first, SLOT_BITS)]; *slot; \
	     slot = slot + 1 < (store)->slots + ARRAY_SIZE((store)->slots) ? slot + 1 : (store)->slots)

static unsigned long bytes_of(unsigned long pages)
{
	return hweight_long(pages) * PAGE_SIZE;
}

static atomic_t *count_for(pgoff_t index)
{
	return &indexes[hash_long(index / LATR_CHUNK_PAGES, INDEX_BITS)];
}

/* The slot that has a chunk like @key, or else the empty one where it belongs. */
static struct latr_chunk **find_slot(struct store *store, const struct latr_chunk *key)
{
	struct latr_chunk **slot;

	for_each_slot(slot, store, key->index)
		if ((*slot)->index == key->index && (*slot)->anon_vma == key->anon_vma &&
		    (*slot)->zeroes == key->zeroes && (*slot)->retention == key->retention)
			break;
	return slot;
}

/* Neighbours in this order share a flush, and often their locks. */
static int compare_chunks(const void *left, const void *right)
{
	const struct latr_chunk *a = left, *b = right;

	if (a->zeroes != b->zeroes)
		return a->zeroes < b->zeroes ? -1 : 1;
	if (a->anon_vma != b->anon_vma)
		return a->anon_vma < b->anon_vma ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

static void drop_empty_chunks(struct store *store)
{
	struct latr_chunk *chunk, *kept = store->chunks;

	memset(store->slots, 0, sizeof(store->slots));
	for_each_chunk(chunk, store) {
		if (!chunk->pages) {
			atomic_dec(count_for(chunk->index));
			latr_anon_vma_put(chunk->anon_vma);
			latr_cgroup_put(chunk->memcg);
			continue;
		}
		*kept = *chunk;
		*find_slot(store, kept) = kept;
		kept++;
	}
	store->nr = kept - store->chunks;
}

/**
 * struct choice - which pages a release is for. Zeroes choose all
 * @zeroes: only those of this process
 * @start: with @end, only those at these addresses
 * @end: see @start
 * @drain: only those that this drain is for. A drain can come by too often for its passes
 *	to count as strikes
 * @spare_fresh: none that was cleared in the current period
 */
struct choice {
	const struct latr_zeroes *zeroes;
	unsigned long start, end;
	const struct latr_drain *drain;
	bool spare_fresh;
};

static bool is_drained(const struct latr_chunk *chunk, const struct latr_drain *drain)
{
	if (drain->whom == LATR_NODES)
		return node_isset(chunk->node, *drain->nodes);
	return latr_drain_wants_cgroup(drain, chunk->memcg);
}

static unsigned long chosen(const struct latr_chunk *chunk, const struct choice *choice)
{
	unsigned long start = PFN_PHYS(chunk->index), end = start + LATR_CHUNK_SIZE;
	unsigned long pages = chunk->pages & ~(choice->spare_fresh ? chunk->fresh : 0);

	if ((choice->zeroes && chunk->zeroes != choice->zeroes) ||
	    (choice->drain && !is_drained(chunk, choice->drain)))
		return 0;
	if (!choice->end)
		return pages;
	if (choice->start >= end || choice->end <= start)
		return 0;
	return pages & GENMASK(PHYS_PFN(min(choice->end, end) - 1 - start),
			       PHYS_PFN(max(choice->start, start) - start));
}

/* What a release has come to: the memory that it has freed, and whether pages were busy. */
struct result {
	unsigned long freed;
	bool busy;
};

/* After the batch: forget the @done pages of @chunk, but for those that deserve another try. */
static void forget(struct latr_retained *table, struct latr_chunk *chunk, unsigned long done,
		   bool strike, struct result *result)
{
	if (chunk->busy && strike)
		chunk->strikes += chunk->moving ? 1 : REFERENCE_STRIKES;
	if (chunk->busy && chunk->strikes < MAX_STRIKES) {
		done &= ~chunk->busy;
		result->busy = true;
	} else {
		chunk->strikes = 0;
	}
	chunk->pages &= ~done;
	latr_budget_give_back(table->cpu, LATR_MAPPED_PAGES, bytes_of(done));
	latr_policy_hear(&chunk->zeroes->habits[chunk->retention->stands_in], chunk->outcome);
	result->freed += chunk->outcome.unused * PAGE_SIZE;
	chunk->outcome = (struct latr_outcome){};
	chunk->busy = 0;
	chunk->moving = false;
}

/* Free the chosen pages that are unused, and forget those in use. */
static struct result release(struct latr_retained *table, const struct choice *choice)
{
	struct store *store = table->store;
	struct result result = {};
	struct latr_chunk *chunk;
	unsigned long pages;

	lockdep_assert_held(&table->lock);
	if (!store || !store->nr)
		return result;
	/* A range has few chunks, and does not repay the tidying of the whole table. */
	if (!choice->end)
		sort(store->chunks, store->nr, sizeof(*chunk), compare_chunks, NULL);
	for_each_chunk(chunk, store) {
		pages = chosen(chunk, choice);
		/* A process that is exiting is about to free its pages anyway. */
		if (pages && atomic_read(&chunk->zeroes->share.mm->mm_users))
			latr_zero_batch_add(&store->batch, chunk, pages);
	}
	latr_zero_batch_finish(&store->batch);

	for_each_chunk(chunk, store) {
		pages = chosen(chunk, choice);
		if (pages)
			forget(table, chunk, pages, !choice->drain, &result);
	}
	if (!choice->end)
		drop_empty_chunks(store);
	return result;
}

/* Leave none of the chosen pages. A busy one is in migration, or in a per-CPU batch of the LRU. */
static void release_patiently(struct latr_retained *table, const struct choice *choice)
{
	unsigned int tries;

	for (tries = 0; release(table, choice).busy; tries++) {
		if (!tries)
			latr_call(drain_lru_batches)();
		usleep_range(1000, 2000);
	}
}

static void age(struct work_struct *work)
{
	struct latr_retained *table = container_of(work, struct latr_retained, ageing.work);
	struct latr_chunk *chunk;
	bool stubborn = false;

	mutex_lock(&table->lock);
	if (latr_guard(AGE))
		release(table, &(struct choice){ .spare_fresh = true });
	if (table->store && table->store->nr) {
		for_each_chunk(chunk, table->store) {
			chunk->fresh = 0;
			stubborn |= chunk->strikes > REFERENCE_STRIKES;
		}
		queue_delayed_work(latr_workqueue, &table->ageing, PERIOD);
	}
	mutex_unlock(&table->lock);
	/* An idle CPU can keep a page in a batch for good. Rule that out before the last try. */
	if (stubborn)
		latr_call(drain_lru_batches)();
}

static bool try_claim(struct latr_claim *claim, const struct latr_chunk *key, unsigned long pages)
{
	struct latr_retained *table = claim->table;
	struct store *store = table->store;
	struct latr_chunk **slot = find_slot(store, key);

	if (!*slot) {
		if (store->nr == MAX_CHUNKS)
			return false;
		if (!store->nr)
			queue_delayed_work(latr_workqueue, &table->ageing, PERIOD);
		atomic_inc(&key->anon_vma->refcount);
		atomic_inc(count_for(key->index));
		*slot = &store->chunks[store->nr++];
		**slot = *key;
	}
	claim->chunk = *slot;
	claim->added = pages & ~claim->chunk->pages;
	return !claim->added || latr_budget_take(table->cpu, LATR_MAPPED_PAGES, bytes_of(claim->added));
}

/*
 * The holder may be another user's task that will not run again for seconds,
 * being throttled or of the idle class. The kernel's own purge is then quicker.
 */
static noinline bool wait_for_table(struct latr_retained *table)
{
	bool locked = false;
	unsigned int naps;

	if (READ_ONCE(table->stuck))
		return mutex_trylock(&table->lock);
	for (naps = 0; naps < MAX_NAPS && !locked; naps++) {
		WRITE_ONCE(table->wanted, true);
		usleep_range(400, 600);
		locked = mutex_trylock(&table->lock);
	}
	WRITE_ONCE(table->wanted, false);
	WRITE_ONCE(table->stuck, !locked);
	return locked;
}

/* Whoever forbids retaining says so first, and then takes the lock of each table in the mask. */
static enum latr_stat join_table(struct latr_retained *table, const struct latr_chunk *key)
{
	struct latr_zeroes *zeroes = key->zeroes;

	if (!table->store || !READ_ONCE(key->retention->feature->on))
		return LATR_NOT_OURS;
	if (!cpumask_test_cpu(table->cpu, to_cpumask(zeroes->cpus))) {
		latr_mm_note_cpu(zeroes->share.record, table->cpu);
		cpumask_set_cpu(table->cpu, to_cpumask(zeroes->cpus));
		/* Pairs with latr_pause() and latr_watch(). */
		smp_mb__after_atomic();
	}
	if (latr_mm_has(zeroes->share.mm, LATR_MM_WATCHED))
		return LATR_FALLBACK_WATCHED;
	return latr_is_paused(zeroes->share.mm) ? LATR_FALLBACK_PAUSED : LATR_GO_AHEAD;
}

/*
 * Make room to retain @pages, which are bits of the chunk that has @address. @vma is locked,
 * and latr_may_retain() has accepted it. After LATR_GO_AHEAD, latr_claim_end() must follow.
 */
enum latr_stat latr_claim_begin(struct latr_claim *claim, const struct latr_retention *retention,
				struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				unsigned long address, unsigned long pages)
{
	const struct latr_chunk key = {
		zeroes, retention, vma->anon_vma, .index = round_down(PHYS_PFN(address), LATR_CHUNK_PAGES)
	};
	struct latr_retained *table = raw_cpu_ptr(&tables);
	enum latr_stat fallback;

	latr_assert_may_sleep();
	claim->table = table;
	/* A page fault is too short to be worth a wait. */
	if ((READ_ONCE(table->wanted) || !mutex_trylock(&table->lock)) &&
	    (retention->stands_in == LATR_FOR_ZERO_PAGE || !wait_for_table(table)))
		return LATR_FALLBACK_BUSY;
	WRITE_ONCE(table->stuck, false);

	fallback = join_table(table, &key);
	if (fallback == LATR_GO_AHEAD && unlikely(!try_claim(claim, &key, pages))) {
		release(table, &(struct choice){});
		latr_ring_make_room(bytes_of(pages));
		if (!try_claim(claim, &key, pages))
			fallback = LATR_FALLBACK_NO_ROOM;
	}
	if (fallback != LATR_GO_AHEAD)
		mutex_unlock(&table->lock);
	return fallback;
}

/* Say whose memory the claim is about, so that a drain for that cgroup or node finds it. */
void latr_claim_note_payer(struct latr_claim *claim, struct folio *folio)
{
	claim->chunk->node = folio_nid(folio);
	if (!claim->chunk->memcg)
		claim->chunk->memcg = latr_cgroup_get(folio);
	latr_hint_cgroups(claim->chunk->memcg);
}

/* Keep the pages that are @retained, and give back the room of the others. @fresh ones get more time. */
void latr_claim_end(struct latr_claim *claim, unsigned long retained, unsigned long fresh)
{
	claim->chunk->pages |= retained;
	claim->chunk->fresh |= fresh;
	if (claim->added & ~retained)
		latr_budget_give_back(claim->table->cpu, LATR_MAPPED_PAGES,
				      bytes_of(claim->added & ~retained));
	mutex_unlock(&claim->table->lock);
}

static void release_on_cpus(struct latr_zeroes *zeroes, const struct choice *choice)
{
	int cpu;

	might_sleep();
	for_each_cpu(cpu, to_cpumask(zeroes->cpus)) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		mutex_lock(&table->lock);
		release_patiently(table, choice);
		if (!choice->end)
			cpumask_clear_cpu(cpu, to_cpumask(zeroes->cpus));
		mutex_unlock(&table->lock);
	}
}

/* On return, no page that this process had retained before the call is retained. */
void latr_release_process(const struct mm_struct *mm)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	if (zeroes)
		release_on_cpus(zeroes, &(struct choice){ zeroes });
}

/* The same for a range of its addresses. */
void latr_release_range(const struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(mm);

	if (zeroes && start < end)
		release_on_cpus(zeroes, &(struct choice){ zeroes, start, end });
}

/* The same for every process. A feature that is no longer on leaves nothing behind after this. */
void latr_release_everything(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		mutex_lock(&table->lock);
		release_patiently(table, &(struct choice){});
		mutex_unlock(&table->lock);
	}
}

bool latr_index_may_be_retained(pgoff_t index)
{
	return atomic_read(count_for(index));
}

/* In any process. */
bool latr_range_may_be_retained(unsigned long start, unsigned long end)
{
	if (end - start > FEW_CHUNKS * LATR_CHUNK_SIZE)
		return true;
	for (start = round_down(start, LATR_CHUNK_SIZE); start < end; start += LATR_CHUNK_SIZE)
		if (latr_index_may_be_retained(PHYS_PFN(start)))
			return true;
	return false;
}

/* For a filter. If this is false, latr_release_range() would find nothing. */
bool latr_may_retain_in(const struct mm_struct *mm, unsigned long start, unsigned long end)
{
	return latr_mm_retains(mm) && latr_range_may_be_retained(start, end);
}

/* For a small anonymous folio that is locked. It says yes, too, if a table is busy just now. */
bool latr_folio_is_retained(struct folio *folio)
{
	pgoff_t first = round_down(folio->index, LATR_CHUNK_PAGES);
	struct latr_chunk **slot;
	bool found = false;
	int cpu;

	for_each_cpu(cpu, &latr_busy_cpus) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		if (!mutex_trylock(&table->lock))
			return true;
		if (table->store)
			for_each_slot(slot, table->store, first)
				found |= (*slot)->index == first &&
					 ((*slot)->pages & BIT(folio->index - first)) &&
					 latr_folio_belongs_to(folio, (*slot)->anon_vma);
		mutex_unlock(&table->lock);
	}
	return found;
}

static unsigned long bytes_chosen(struct store *store, const struct choice *choice)
{
	struct latr_chunk *chunk;
	unsigned long bytes = 0;

	if (store)
		for_each_chunk(chunk, store)
			bytes += bytes_of(chosen(chunk, choice));
	return bytes;
}

/* A retained page is an ordinary one to all but reclaim, so no other drain is for us. */
static unsigned long relieve_pressure(const struct latr_drain *drain, bool give_back)
{
	const struct choice choice = { .drain = drain };
	unsigned long bytes = 0, wanted;
	int cpu;

	if (drain->whom != LATR_CGROUP && drain->whom != LATR_NODES)
		return 0;
	latr_for_each_drained_cpu(cpu, drain) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		if (drain->wait) {
			mutex_lock(&table->lock);
		} else if (!mutex_trylock(&table->lock)) {
			bytes += !give_back;
			continue;
		}
		wanted = bytes_chosen(table->store, &choice);
		bytes += wanted && give_back ? release(table, &choice).freed : wanted;
		mutex_unlock(&table->lock);
	}
	return bytes;
}

unsigned long latr_retained_hold(const struct latr_drain *drain)
{
	return relieve_pressure(drain, false);
}

unsigned long latr_retained_drain(const struct latr_drain *drain)
{
	if (drain->whom == LATR_PROCESS)
		latr_release_process(drain->mm);
	else if (drain->whom == LATR_EVERYBODY)
		latr_release_everything();
	return relieve_pressure(drain, true);
}

/* Replace a table's store, once it is empty. */
static void set_store(struct latr_retained *table, struct store *store)
{
	mutex_lock(&table->lock);
	release_patiently(table, &(struct choice){});
	swap(table->store, store);
	mutex_unlock(&table->lock);
	kvfree(store);
}

int latr_retained_start(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct store *store = kvzalloc_node(sizeof(*store), GFP_KERNEL, cpu_to_node(cpu));

		if (!store) {
			latr_retained_stop();
			return latr_fail(-ENOMEM, "no memory for the tables of retained pages");
		}
		set_store(per_cpu_ptr(&tables, cpu), store);
	}
	return 0;
}

/* Release everything. From here on, every claim fails. */
void latr_retained_stop(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		set_store(per_cpu_ptr(&tables, cpu), NULL);
		cancel_delayed_work_sync(&per_cpu(tables, cpu).ageing);
	}
}

int latr_retained_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		mutex_init(&table->lock);
		INIT_DELAYED_WORK(&table->ageing, age);
		table->cpu = cpu;
	}
	return 0;
}
