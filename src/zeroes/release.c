// SPDX-License-Identifier: GPL-2.0
/*
 * Decide which retained pages to release, and when. zero_release.c does it.
 *
 * A page is released once it has gone a whole period without being cleared again. It goes sooner if
 * its table or that CPU's budget is full, if a drain wants it, or if something could tell it from
 * what the kernel would have had.
 *
 * A release takes a table's lock for one batch at a time. It waits for nothing else meanwhile, but
 * for the lock of a page table and for its flush.
 */
#include "base/latr.h"

#include <linux/delay.h>

#include "compat/anon.h"
#include "core/state_ring.h"
#include "zeroes/table.h"

/*
 * A page with a stray reference three times in a row is in a pipe or a socket, which is a
 * use. Migration gets a hundred tries, but no more: it may be waiting for us.
 */
#define MAX_STRIKES	100
#define REFERENCE_STRIKES 34

LATR_IMPORT_AS(drain_lru_batches, "lru_add_drain_all", void, void);

struct latr_symbol *const latr_release_symbols[] = { &latr_symbol(drain_lru_batches), NULL };

/**
 * struct choice - which pages a release is for. Zeroes choose all
 * @zeroes: only those of this process
 * @start: with @end, only those at these addresses
 * @end: see @start
 * @drain: only those that this drain is for. A drain can come by too often for its passes
 *	to count as strikes
 * @spare_fresh: none that was cleared in the current period
 * @in_passing: none whose reverse map is locked, since the caller can do without them
 */
struct choice {
	const struct latr_zeroes *zeroes;
	unsigned long start, end;
	const struct latr_drain *drain;
	bool spare_fresh, in_passing;
};

static bool is_drained(const struct latr_chunk *chunk, const struct latr_drain *drain)
{
	int node;

	for_each_node(node)
		if ((chunk->nodes & latr_node_bit(node)) && latr_drain_wants_payer(drain, chunk->memcg, node))
			return true;
	return false;
}

static unsigned long chosen(const struct latr_chunk *chunk, const struct choice *choice)
{
	unsigned long start = PFN_PHYS(chunk->index), end = start + LATR_CHUNK_SIZE;
	unsigned long pages = chunk->pages & ~(choice->spare_fresh ? chunk->fresh : 0);

	if (!pages || (choice->zeroes && chunk->zeroes != choice->zeroes) ||
	    (choice->drain && !is_drained(chunk, choice->drain)))
		return 0;
	if (!choice->end)
		return pages;
	if (choice->start >= end || choice->end <= start)
		return 0;
	return pages & GENMASK(PHYS_PFN(min(choice->end, end) - 1 - start),
			       PHYS_PFN(max(choice->start, start) - start));
}

/**
 * struct release - one release of one table
 * @table: that table
 * @choice: what it is for
 * @todo: the chunks that it has yet to look at
 * @blocked: those whose reverse map it could not lock
 * @blocker: one of those reverse maps, with a reference
 * @freed: the memory that it has freed
 * @busy: whether some pages deserve another try
 */
struct release {
	struct latr_retained *table;
	const struct choice *choice;
	DECLARE_BITMAP(todo, LATR_MAX_CHUNKS);
	DECLARE_BITMAP(blocked, LATR_MAX_CHUNKS);
	struct anon_vma *blocker;
	unsigned long freed;
	bool busy;
};

/* After the batch: forget the chosen pages of @chunk, but for those that deserve another try. */
static void forget(struct release *release, struct latr_chunk *chunk)
{
	unsigned long done = chosen(chunk, release->choice);

	if (chunk->busy && !release->choice->drain)
		chunk->strikes += chunk->moving ? 1 : REFERENCE_STRIKES;
	if (chunk->busy && chunk->strikes < MAX_STRIKES) {
		done &= ~chunk->busy;
		release->busy = true;
	} else {
		chunk->strikes = 0;
	}
	chunk->pages &= ~done;
	latr_budget_give_back(release->table->cpu, LATR_MAPPED_PAGES, latr_bytes_of(done));
	latr_policy_hear(&chunk->zeroes->habits[chunk->retention->stands_in], chunk->outcome);
	release->freed += chunk->outcome.unused * PAGE_SIZE;
	chunk->outcome = (struct latr_outcome){};
	chunk->busy = 0;
	chunk->moving = false;
}

static void note_blocked(struct release *release, unsigned int slot, struct anon_vma *anon_vma)
{
	if (release->choice->in_passing)
		return;
	__set_bit(slot, release->blocked);
	if (!release->blocker) {
		atomic_inc(&anon_vma->refcount);
		release->blocker = anon_vma;
	}
}

/* Deal with as many chunks as one flush can serve. The caller may hold the lock of @locked. */
static void release_batch(struct release *release, struct latr_store *store, struct anon_vma *locked)
{
	struct latr_zero_batch *batch = &store->batch;
	DECLARE_BITMAP(judged, LATR_MAX_CHUNKS) = {};
	unsigned int slot;

	lockdep_assert_held(&release->table->lock);
	latr_zero_batch_begin(batch, locked);
	for_each_set_bit(slot, release->todo, LATR_MAX_CHUNKS) {
		struct latr_chunk *chunk = &store->chunks[slot];
		unsigned long pages = chosen(chunk, release->choice);

		/* A process that is exiting is about to free its pages anyway. */
		if (pages && atomic_read(&chunk->zeroes->share.mm->mm_users)) {
			if (!latr_zero_batch_has_room(batch, chunk, pages))
				continue;
			if (!latr_zero_batch_add(batch, chunk, pages)) {
				note_blocked(release, slot, chunk->anon_vma);
				pages = 0;
			}
		}
		__clear_bit(slot, release->todo);
		if (pages)
			__set_bit(slot, judged);
	}
	latr_zero_batch_finish(batch);
	for_each_set_bit(slot, judged, LATR_MAX_CHUNKS)
		forget(release, &store->chunks[slot]);
}

static void release_todo(struct release *release, struct anon_vma *locked)
{
	struct latr_retained *table = release->table;

	spin_lock(&table->lock);
	while (table->store && bitmap_and(release->todo, release->todo, table->store->used,
					  LATR_MAX_CHUNKS)) {
		release_batch(release, table->store, locked);
		cond_resched_lock(&table->lock);
	}
	spin_unlock(&table->lock);
}

/* Free the chosen pages that are unused, and forget those in use. */
static struct release release_chosen(struct latr_retained *table, const struct choice *choice)
{
	struct release release = { table, choice };
	struct anon_vma *blocker;

	might_sleep();
	bitmap_fill(release.todo, LATR_MAX_CHUNKS);
	release_todo(&release, NULL);
	while ((blocker = release.blocker)) {
		bitmap_copy(release.todo, release.blocked, LATR_MAX_CHUNKS);
		bitmap_zero(release.blocked, LATR_MAX_CHUNKS);
		release.blocker = NULL;
		down_read(&blocker->root->rwsem);
		release_todo(&release, blocker);
		up_read(&blocker->root->rwsem);
		latr_anon_vma_put(blocker);
	}
	return release;
}

/* Leave none of the chosen pages. A busy one is in migration, or in a per-CPU batch of the LRU. */
static void release_patiently(struct latr_retained *table, const struct choice *choice)
{
	unsigned int tries;

	for (tries = 0; release_chosen(table, choice).busy; tries++) {
		if (!tries)
			latr_call(drain_lru_batches)();
		usleep_range(1000, 2000);
	}
}

/* For a thread of @own that finds @table or its budget full. This waits for no other process. */
void latr_release_for_room(struct latr_retained *table, struct latr_zeroes *own)
{
	release_chosen(table, &(struct choice){ .in_passing = true });
	latr_table_tidy(table, own);
}

void latr_release_by_age(struct work_struct *work)
{
	struct latr_retained *table = container_of(work, struct latr_retained, ageing.work);
	bool stubborn = false, more = false;
	struct latr_chunk *chunk;

	if (latr_guard(AGE))
		release_chosen(table, &(struct choice){ .spare_fresh = true });
	latr_table_tidy(table, NULL);

	spin_lock(&table->lock);
	latr_for_each_chunk(chunk, table) {
		chunk->fresh = 0;
		stubborn |= chunk->strikes > REFERENCE_STRIKES;
		more = true;
	}
	if (more)
		queue_delayed_work(latr_workqueue, &table->ageing, LATR_PERIOD);
	spin_unlock(&table->lock);
	/* An idle CPU can keep a page in a batch for good. Rule that out before the last try. */
	if (stubborn)
		latr_call(drain_lru_batches)();
}

/* On return, no page that this process had retained before the call is retained. */
void latr_release_process(const struct mm_struct *mm)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(mm);
	int cpu;

	if (!zeroes)
		return;
	for_each_cpu(cpu, to_cpumask(zeroes->cpus)) {
		release_patiently(per_cpu_ptr(&latr_tables, cpu), &(struct choice){ zeroes });
		latr_table_tidy(per_cpu_ptr(&latr_tables, cpu), zeroes);
	}
}

/* The same for a range of its addresses. Their chunks stay, as they are likely to be needed again. */
void latr_release_range(const struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct latr_zeroes *zeroes = latr_zeroes_of(mm);
	int cpu;

	if (!zeroes || start >= end)
		return;
	for_each_cpu(cpu, to_cpumask(zeroes->cpus))
		release_patiently(per_cpu_ptr(&latr_tables, cpu), &(struct choice){ zeroes, start, end });
}

/* The same for every process. A feature that is no longer on leaves nothing behind after this. */
void latr_release_everything(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		release_patiently(per_cpu_ptr(&latr_tables, cpu), &(struct choice){});
		latr_table_tidy(per_cpu_ptr(&latr_tables, cpu), NULL);
	}
}

/* A retained page is an ordinary one to all but reclaim, so no other search is for us. */
unsigned long latr_retained_hold(const struct latr_drain *drain)
{
	const struct choice choice = { .drain = drain };
	struct latr_chunk *chunk;
	unsigned long bytes = 0;
	int cpu;

	if (drain->whom != LATR_DOMAIN)
		return 0;
	latr_for_each_drained_cpu(cpu, drain) {
		struct latr_retained *table = per_cpu_ptr(&latr_tables, cpu);

		spin_lock(&table->lock);
		latr_for_each_chunk(chunk, table)
			bytes += latr_bytes_of(chosen(chunk, &choice));
		spin_unlock(&table->lock);
	}
	return bytes;
}

unsigned long latr_retained_drain(const struct latr_drain *drain)
{
	unsigned long bytes = 0;
	int cpu;

	if (drain->whom == LATR_PROCESS)
		latr_release_process(drain->mm);
	else if (drain->whom == LATR_EVERYBODY)
		latr_release_everything();
	else if (drain->whom == LATR_DOMAIN)
		latr_for_each_drained_cpu(cpu, drain)
			bytes += release_chosen(per_cpu_ptr(&latr_tables, cpu),
						&(struct choice){ .drain = drain, .in_passing = !drain->wait }).freed;
	return bytes;
}
