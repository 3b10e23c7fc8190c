// SPDX-License-Identifier: GPL-2.0
/* A record for each address space that has used latr, from then until it exits. */
#include "base/latr.h"

#include <linux/slab.h>

#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "recycle/recycle_bin.h"
#include "core/state_ring.h"

struct latr_mm_bucket latr_mm_table[1 << LATR_MM_HASH_BITS];
static DEFINE_SPINLOCK(table_lock);

#define for_each_bucket(bucket) \
	for (struct latr_mm_bucket *bucket = latr_mm_table; \
	     bucket < latr_mm_table + ARRAY_SIZE(latr_mm_table); bucket++)

static void enter(struct latr_mm *record)
{
	struct latr_mm_bucket *bucket = latr_mm_bucket(record->mm);

	hlist_add_head_rcu(&record->node, &bucket->records);
	/* A kernel thread looks for NULL, and must never find a record. */
	if (bucket->mm || bucket == latr_mm_bucket(NULL))
		return;
	WRITE_ONCE(bucket->record, record);
	/* Pairs with latr_mm_find(). */
	smp_store_release(&bucket->mm, record->mm);
}

static void leave(struct latr_mm *record)
{
	struct latr_mm_bucket *bucket = latr_mm_bucket(record->mm);

	spin_lock(&table_lock);
	if (bucket->mm == record->mm)
		WRITE_ONCE(bucket->mm, NULL);
	hlist_del_rcu(&record->node);
	spin_unlock(&table_lock);
}

/* Returns another thread's record if that was quicker. Never waits for memory. */
struct latr_mm *latr_mm_create(struct mm_struct *mm)
{
	struct latr_mm *record, *earlier;

	record = kzalloc(sizeof(*record) + 2 * cpumask_size(), GFP_NOWAIT | __GFP_NOWARN);
	if (!record)
		return NULL;
	record->mm = mm;
	raw_spin_lock_init(&record->spare.lock);

	spin_lock(&table_lock);
	earlier = latr_mm_find(mm);
	if (!earlier)
		enter(record);
	spin_unlock(&table_lock);
	if (earlier)
		kfree(record);
	return earlier ?: record;
}

static void destroy(struct latr_mm *record)
{
	WARN_ON(record->spare.table);
	leave(record);
	kfree_rcu(record, rcu);
}

/* No unmap was seen while the munmap feature was off, so any fence may be gone. */
void latr_mm_forget_fences(void)
{
	struct latr_mm *record;

	rcu_read_lock();
	for_each_bucket(bucket)
		hlist_for_each_entry_rcu(record, &bucket->records, node)
			WRITE_ONCE(record->fence, 0);
	rcu_read_unlock();
}

/* Whether a munmap() that was marked for @kind is still under way. */
bool latr_mm_any_marked(const struct latr_state_kind *kind)
{
	struct latr_mm *record;
	bool marked = false;

	rcu_read_lock();
	for_each_bucket(bucket)
		hlist_for_each_entry_rcu(record, &bucket->records, node)
			/* Pairs with the end of a marked munmap(), whose state is then visible. */
			marked |= smp_load_acquire(&record->mark.task) &&
				  READ_ONCE(record->mark.kind) == kind;
	rcu_read_unlock();
	return marked;
}

/* The rings must be empty, and no hook or wrapper may be left. */
void latr_mm_destroy_all(void)
{
	struct hlist_node *next;
	struct latr_mm *record;

	for_each_bucket(bucket)
		hlist_for_each_entry_safe(record, next, &bucket->records, node)
			destroy(record);
}

LATR_ORIGINAL(exit_mmap, void, struct mm_struct *);

/* States point to their record, and a parent expects a dead child's memory back. */
static void exit_address_space(struct mm_struct *mm)
{
	struct latr_mm *record = latr_mm_find(mm);

	latr_bins_leave(record);
	/* Without the guard, the record lives on for its states, under no mm. */
	if (latr_guard(EXIT)) {
		latr_rings_drain(latr_mm_rings(record));
		/* A later address space may get the same mm_struct. */
		if (latr_guard(RECORD))
			destroy(record);
	} else {
		cmpxchg(&latr_mm_bucket(mm)->mm, mm, NULL);
		record->mm = ERR_PTR(-ESRCH);
	}
	latr_original(exit_mmap)(mm);
	latr_wrapper_done();
}

static bool has_record(struct ftrace_regs *regs)
{
	return latr_mm_find((struct mm_struct *)latr_arg(regs, 0));
}

LATR_WRAPPER(exit_mmap, has_record, exit_address_space);

struct latr_symbol *const latr_mm_symbols[] = { &latr_hook(exit_mmap), NULL };
