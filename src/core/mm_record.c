// SPDX-License-Identifier: GPL-2.0
/* The table of records, which hooks search without a lock. mm_record.h defines the terms. */
#include "base/latr.h"

#include <linux/slab.h>

#include "core/mm_record.h"

struct latr_mm_bucket latr_mm_table[1 << LATR_MM_HASH_BITS];
static DEFINE_SPINLOCK(table_lock);

static const struct latr_share_kind *kinds[LATR_MAX_SHARES];
static unsigned int nr_kinds;

/* At load, before there is any record. */
int latr_share_register(struct latr_share_kind *kind)
{
	if (WARN_ON(nr_kinds == LATR_MAX_SHARES))
		return -E2BIG;
	kind->slot = nr_kinds;
	kinds[nr_kinds++] = kind;
	return 0;
}

static void enter(struct latr_mm *record)
{
	struct latr_mm_bucket *bucket = latr_mm_bucket(record->mm);

	lockdep_assert_held(&table_lock);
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

/* Returns another thread's record if that was quicker. */
static struct latr_mm *create(struct mm_struct *mm)
{
	struct latr_mm *record, *earlier;

	record = kzalloc(sizeof(*record) + cpumask_size(), GFP_NOWAIT | __GFP_NOWARN);
	if (!record)
		return NULL;
	record->mm = mm;

	spin_lock(&table_lock);
	earlier = latr_mm_find(mm);
	if (!earlier)
		enter(record);
	spin_unlock(&table_lock);
	if (earlier)
		kfree(record);
	return earlier ?: record;
}

/*
 * The share of @kind for @mm, which is made if there is none yet. Returns NULL
 * rather than wait for memory. On PREEMPT_RT it can sleep, so no filter may call it.
 */
void *latr_share_get(struct mm_struct *mm, const struct latr_share_kind *kind)
{
	struct latr_mm *record = latr_mm_find(mm) ?: create(mm);
	struct latr_share *share = latr_share_of(record, kind), *earlier;

	if (share || !record)
		return share;
	share = kzalloc(kind->size + kind->has_cpus * cpumask_size(), GFP_NOWAIT | __GFP_NOWARN);
	if (!share)
		return NULL;
	share->record = record;
	share->mm = mm;
	if (kind->init)
		kind->init(share);
	earlier = cmpxchg(&record->shares[kind->slot], NULL, share);
	if (earlier)
		kfree(share);
	return earlier ?: share;
}

/* No part may hold anything of this process any more. */
void latr_mm_destroy(struct latr_mm *record)
{
	unsigned int slot;

	leave(record);
	for (slot = 0; slot < nr_kinds; slot++) {
		struct latr_share *share = record->shares[slot];

		if (!share)
			continue;
		if (kinds[slot]->free)
			kinds[slot]->free(share);
		kfree_rcu(share, rcu);
	}
	kfree_rcu(record, rcu);
}

/* No hook or wrapper may be left. */
void latr_mm_destroy_all(void)
{
	struct hlist_node *next;
	struct latr_mm *record;
	unsigned int i;

	might_sleep();
	for (i = 0; i < ARRAY_SIZE(latr_mm_table); i++)
		hlist_for_each_entry_safe(record, next, &latr_mm_table[i].records, node)
			latr_mm_destroy(record);
}
