// SPDX-License-Identifier: GPL-2.0
/*
 * Remember which pages were zeroed in place, and decide when they go.
 *
 * Each CPU has a table of chunks. Nothing tells us that the program has used a
 * page again, so a page counts as retained until a release has looked at it.
 * That happens once it has gone a whole period without being purged again, or
 * sooner if the table or the budget is full.
 *
 * Lock order: mmap or VMA lock, table, a ring's reaper, anon_vma, page table.
 * Nobody allocates memory under a table's lock, so reclaim may wait for it.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "compat/mm/anon.h"
#include "core/drain/drain.h"
#include "zeroes/retained.h"
#include "core/state_ring.h"
#include "zeroes/zero_release.h"

#define PERIOD		(HZ / 4)
/* Naps of half a millisecond: longer than a release takes, unless its task has lost the CPU. */
#define MAX_NAPS	100
#define MAX_CHUNKS	256
#define SLOT_BITS	9
/*
 * A page with a stray reference three times in a row has been pinned, which is
 * a use. Migration gets a hundred tries, but no more: it may be waiting for us.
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
	struct mutex lock;	/* protects @store, which is NULL while the feature is off */
	struct store *store;
	struct delayed_work ageing;
	int cpu;
	bool wanted;		/* a purge waits for @lock, so a new one lets it go first */
	bool stuck;		/* a purge has given up on the present holder of @lock */
};

static DEFINE_PER_CPU_ALIGNED(struct latr_retained, tables);

static unsigned long bytes_of(unsigned long pages)
{
	return hweight_long(pages) * PAGE_SIZE;
}

/* The slot that has this chunk, or else the empty one where it belongs. */
static struct latr_chunk **find_slot(struct store *store, const struct mm_struct *mm,
				     const struct anon_vma *anon_vma, pgoff_t index)
{
	unsigned int slot = hash_long((unsigned long)anon_vma + index, SLOT_BITS);

	for (;; slot = (slot + 1) % ARRAY_SIZE(store->slots)) {
		const struct latr_chunk *chunk = store->slots[slot];

		if (!chunk || (chunk->index == index && chunk->anon_vma == anon_vma && chunk->mm == mm))
			return &store->slots[slot];
	}
}

/* Neighbours in this order share a flush, and often their locks. */
static int compare_chunks(const void *left, const void *right)
{
	const struct latr_chunk *a = left, *b = right;

	if (a->mm != b->mm)
		return a->mm < b->mm ? -1 : 1;
	if (a->anon_vma != b->anon_vma)
		return a->anon_vma < b->anon_vma ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

static void drop_empty_chunks(struct store *store)
{
	struct latr_chunk *chunk, *kept = store->chunks;

	memset(store->slots, 0, sizeof(store->slots));
	for (chunk = store->chunks; chunk < store->chunks + store->nr; chunk++) {
		if (!chunk->pages) {
			latr_anon_vma_put(chunk->anon_vma);
			continue;
		}
		*kept = *chunk;
		*find_slot(store, kept->mm, kept->anon_vma, kept->index) = kept;
		kept++;
	}
	store->nr = kept - store->chunks;
}

/*
 * Which pages a release is for: those of @mm, or of all; the fresh ones too,
 * or not. Reclaim comes by too often for its passes to count as strikes.
 */
struct choice {
	const struct mm_struct *mm;
	bool spare_fresh;
	bool no_strikes;
};

static unsigned long chosen(const struct latr_chunk *chunk, struct choice choice)
{
	if (choice.mm && chunk->mm != choice.mm)
		return 0;
	return chunk->pages & ~(choice.spare_fresh ? chunk->fresh : 0);
}

/* Free the chosen pages that are unused, and forget those in use. Returns whether any is left. */
static bool release(struct latr_retained *table, struct choice choice)
{
	struct store *store = table->store;
	struct latr_chunk *chunk, *end;
	unsigned long forgotten = 0;
	bool busy = false;

	if (!store || !store->nr)
		return false;
	end = store->chunks + store->nr;
	sort(store->chunks, store->nr, sizeof(*chunk), compare_chunks, NULL);
	for (chunk = store->chunks; chunk < end; chunk++) {
		chunk->busy = 0;
		chunk->moving = false;
		if (chosen(chunk, choice))
			latr_zero_batch_add(&store->batch, chunk, chosen(chunk, choice));
	}
	latr_zero_batch_finish(&store->batch);

	for (chunk = store->chunks; chunk < end; chunk++) {
		unsigned long done = chosen(chunk, choice);

		if (chunk->busy && !choice.no_strikes)
			chunk->strikes += chunk->moving ? 1 : REFERENCE_STRIKES;
		if (chunk->busy && chunk->strikes < MAX_STRIKES) {
			done &= ~chunk->busy;
			busy = true;
		} else if (done) {
			chunk->strikes = 0;
		}
		chunk->pages &= ~done;
		forgotten += bytes_of(done);
	}
	latr_budget_give_back(table->cpu, forgotten);
	drop_empty_chunks(store);
	return busy;
}

/* Leave none of the chosen pages. A busy one is in migration, or a munmap() holds its folio. */
static void release_patiently(struct latr_retained *table, struct choice choice)
{
	while (release(table, choice)) {
		latr_rings_try_drain();
		usleep_range(1000, 2000);
	}
}

static void age(struct work_struct *work)
{
	struct latr_retained *table = container_of(work, struct latr_retained, ageing.work);
	unsigned int i;

	mutex_lock(&table->lock);
	if (latr_guard(AGE))
		release(table, (struct choice){ .spare_fresh = true });
	if (table->store && table->store->nr) {
		for (i = 0; i < table->store->nr; i++)
			table->store->chunks[i].fresh = 0;
		queue_delayed_work(latr_workqueue, &table->ageing, PERIOD);
	}
	mutex_unlock(&table->lock);
}

static bool try_claim(struct latr_claim *claim, struct mm_struct *mm, struct anon_vma *anon_vma,
		      pgoff_t index, unsigned long pages)
{
	struct latr_retained *table = claim->table;
	struct store *store = table->store;
	struct latr_chunk **slot = find_slot(store, mm, anon_vma, index);

	if (!*slot) {
		if (store->nr == MAX_CHUNKS)
			return false;
		if (!store->nr)
			queue_delayed_work(latr_workqueue, &table->ageing, PERIOD);
		atomic_inc(&anon_vma->refcount);
		*slot = &store->chunks[store->nr++];
		**slot = (struct latr_chunk){ mm, anon_vma, index };
	}
	claim->chunk = *slot;
	claim->added = pages & ~claim->chunk->pages;
	return !claim->added ||
	       latr_budget_take(table->cpu, bytes_of(claim->added), latr_retained_limit());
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

/*
 * Make room to retain @pages, which are bits of the chunk at @index. Unless
 * this returns a reason to fall back, latr_claim_end() must follow. The caller
 * has the VMA locked.
 */
enum latr_stat latr_claim_begin(struct latr_claim *claim, struct latr_mm *record,
				struct anon_vma *anon_vma, pgoff_t index, unsigned long pages)
{
	struct latr_retained *table = raw_cpu_ptr(&tables);

	claim->table = table;
	if ((READ_ONCE(table->wanted) || !mutex_trylock(&table->lock)) && !wait_for_table(table))
		return LATR_FALLBACK_BUSY;
	WRITE_ONCE(table->stuck, false);
	/* Under the table's lock, so a release that follows a pause cannot miss us. */
	if (!table->store || latr_holding_paused()) {
		mutex_unlock(&table->lock);
		return LATR_FALLBACK_PAUSED;
	}
	if (!cpumask_test_cpu(table->cpu, latr_mm_retaining(record)))
		cpumask_set_cpu(table->cpu, latr_mm_retaining(record));
	if (likely(try_claim(claim, record->mm, anon_vma, index, pages)))
		return LATR_GO_AHEAD;

	release(table, (struct choice){});
	latr_ring_make_room(bytes_of(pages));
	if (try_claim(claim, record->mm, anon_vma, index, pages))
		return LATR_GO_AHEAD;
	mutex_unlock(&table->lock);
	return LATR_FALLBACK_NO_ROOM;
}

/* Retain the pages that were @zeroed, and give back the room of the others. */
void latr_claim_end(struct latr_claim *claim, unsigned long zeroed)
{
	claim->chunk->pages |= zeroed;
	claim->chunk->fresh |= zeroed;
	if (claim->added & ~zeroed)
		latr_budget_give_back(claim->table->cpu, bytes_of(claim->added & ~zeroed));
	mutex_unlock(&claim->table->lock);
}

/*
 * On return, no page that this process purged before the call is retained. The
 * caller is a user of @mm, which keeps its record.
 */
void latr_retained_release_mm(const struct mm_struct *mm)
{
	struct latr_mm *record = latr_mm_find(mm);
	int cpu;

	if (!record)
		return;
	for_each_cpu(cpu, latr_mm_retaining(record)) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		mutex_lock(&table->lock);
		release_patiently(table, (struct choice){ .mm = mm });
		cpumask_clear_cpu(cpu, latr_mm_retaining(record));
		mutex_unlock(&table->lock);
	}
}

/*
 * The same for every process, or without @wait as far as that needs no
 * waiting for another task. Returns whether there was anything to release.
 */
bool latr_retained_release_all(bool wait)
{
	bool found = false;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		if (wait)
			mutex_lock(&table->lock);
		else if (!mutex_trylock(&table->lock))
			continue;
		found |= table->store && table->store->nr;
		if (wait)
			release_patiently(table, (struct choice){});
		else
			release(table, (struct choice){ .no_strikes = true });
		mutex_unlock(&table->lock);
	}
	return found;
}

/* Replace a table's store, once it is empty. */
static void set_store(struct latr_retained *table, struct store *store)
{
	mutex_lock(&table->lock);
	release_patiently(table, (struct choice){});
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
			return latr_fail(-ENOMEM, "no memory for dontneed's tables");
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

void latr_retained_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_retained *table = per_cpu_ptr(&tables, cpu);

		mutex_init(&table->lock);
		INIT_DELAYED_WORK(&table->ageing, age);
		table->cpu = cpu;
	}
}
