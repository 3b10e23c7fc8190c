// SPDX-License-Identifier: GPL-2.0
/*
 * Remember which pages are retained. Each CPU has a table of chunks.
 *
 * The invariant: every retained page is in some table, from before it is cleared or mapped
 * until a release has judged it. A page is cleared or mapped only under that table's lock.
 *
 * Every process that has run on the CPU shares its table, and their fork(), exit and reclaim wait
 * for its lock. So that is a spinlock: its holder cannot be put to sleep, nor throttled for its CPU
 * quota. It comes after the mmap or VMA lock, and before that of a page table. An anon_vma's lock
 * comes first too, or else is only tried.
 */
#include "base/latr.h"

#include <linux/slab.h>

#include "compat/anon.h"
#include "compat/cgroup.h"
#include "core/state_ring.h"
#include "zeroes/table.h"

#define INDEX_BITS	13
/* A range of more chunks than this is not worth filtering. */
#define FEW_CHUNKS	64

DEFINE_PER_CPU_ALIGNED(struct latr_retained, latr_tables);

/* For each hash of an index, how many chunks of all tables have it. Filters read this. */
static atomic_t indexes[1 << INDEX_BITS];

static atomic_t *count_for(pgoff_t index)
{
	return &indexes[hash_long(index / LATR_CHUNK_PAGES, INDEX_BITS)];
}

static noinline struct latr_chunk *add_chunk(struct latr_retained *table, const struct latr_chunk *key)
{
	struct latr_store *store = table->store;
	unsigned int slot = find_first_zero_bit(store->used, LATR_MAX_CHUNKS);
	struct latr_chunk *chunk;

	if (slot == LATR_MAX_CHUNKS || !latr_cgroup_tryget(key->memcg))
		return NULL;
	__set_bit(slot, store->used);
	chunk = &store->chunks[slot];
	*chunk = *key;
	hash_add(store->by_index, &chunk->node, chunk->index);
	atomic_inc(&chunk->anon_vma->refcount);
	atomic_inc(count_for(chunk->index));
	queue_delayed_work(latr_workqueue, &table->ageing, LATR_PERIOD);
	return chunk;
}

/* The chunk like @key, which is added if need be; or NULL if there is no room. Needs RCU. */
struct latr_chunk *latr_table_get(struct latr_retained *table, const struct latr_chunk *key)
{
	struct latr_chunk *chunk;

	lockdep_assert_held(&table->lock);
	hash_for_each_possible(table->store->by_index, chunk, node, key->index)
		if (chunk->index == key->index && chunk->anon_vma == key->anon_vma &&
		    chunk->zeroes == key->zeroes && chunk->retention == key->retention &&
		    chunk->memcg == key->memcg)
			return chunk;
	return add_chunk(table, key);
}

/* The caller sees to the chunk's anon_vma. */
static void remove_chunk(struct latr_store *store, struct latr_chunk *chunk)
{
	latr_assert(!chunk->pages);
	hash_del(&chunk->node);
	__clear_bit(chunk - store->chunks, store->used);
	atomic_dec(count_for(chunk->index));
	latr_cgroup_put(chunk->memcg);
}

static bool has_chunk_of(struct latr_retained *table, const struct latr_zeroes *zeroes)
{
	struct latr_chunk *chunk;

	latr_for_each_chunk(chunk, table)
		if (chunk->zeroes == zeroes)
			return true;
	return false;
}

/*
 * Remove the chunks that have no pages. Whoever drops the last reference to an anon_vma can wait for
 * a lock of its process. So a caller that works for @own leaves those of others where they are.
 */
void latr_table_tidy(struct latr_retained *table, struct latr_zeroes *own)
{
	struct latr_chunk *chunk;

	might_sleep();
	spin_lock(&table->lock);
	latr_for_each_chunk(chunk, table) {
		struct anon_vma *anon_vma = chunk->anon_vma;

		if (chunk->pages)
			continue;
		if (atomic_add_unless(&anon_vma->refcount, -1, 1)) {
			remove_chunk(table->store, chunk);
		} else if (!own || chunk->zeroes == own) {
			remove_chunk(table->store, chunk);
			spin_unlock(&table->lock);
			latr_anon_vma_put(anon_vma);
			spin_lock(&table->lock);
		}
	}
	if (own && !has_chunk_of(table, own))
		cpumask_clear_cpu(table->cpu, to_cpumask(own->cpus));
	spin_unlock(&table->lock);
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

/* For a small anonymous folio that is locked. */
bool latr_folio_is_retained(struct folio *folio)
{
	pgoff_t first = round_down(folio->index, LATR_CHUNK_PAGES);
	struct latr_chunk *chunk;
	bool found = false;
	int cpu;

	for_each_cpu(cpu, &latr_busy_cpus) {
		struct latr_retained *table = per_cpu_ptr(&latr_tables, cpu);

		spin_lock(&table->lock);
		if (table->store)
			hash_for_each_possible(table->store->by_index, chunk, node, first)
				found |= chunk->index == first && (chunk->pages & BIT(folio->index - first)) &&
					 latr_folio_belongs_to(folio, chunk->anon_vma);
		spin_unlock(&table->lock);
	}
	return found;
}

static void set_store(struct latr_retained *table, struct latr_store *store)
{
	spin_lock(&table->lock);
	swap(table->store, store);
	spin_unlock(&table->lock);
	latr_assert(!store || bitmap_empty(store->used, LATR_MAX_CHUNKS));
	kvfree(store);
}

int latr_tables_start(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_store *store = kvzalloc_node(sizeof(*store), GFP_KERNEL, cpu_to_node(cpu));

		if (!store) {
			latr_tables_stop();
			return latr_fail(-ENOMEM, "no memory for the tables of retained pages");
		}
		set_store(per_cpu_ptr(&latr_tables, cpu), store);
	}
	return 0;
}

/* No feature that retains is on any more, so every claim fails. */
void latr_tables_stop(void)
{
	int cpu;

	latr_release_everything();
	for_each_possible_cpu(cpu) {
		set_store(per_cpu_ptr(&latr_tables, cpu), NULL);
		cancel_delayed_work_sync(&per_cpu(latr_tables, cpu).ageing);
	}
}

int latr_tables_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct latr_retained *table = per_cpu_ptr(&latr_tables, cpu);

		spin_lock_init(&table->lock);
		INIT_DELAYED_WORK(&table->ageing, latr_release_by_age);
		table->cpu = cpu;
	}
	return 0;
}
