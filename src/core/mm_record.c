// SPDX-License-Identifier: GPL-2.0
/* The table of records, which hooks search without a lock. mm_record.h defines the terms. */
#include "base/latr.h"

#include <linux/slab.h>

#include "core/mm_record.h"

struct latr_mm_bucket latr_mm_table[1 << LATR_MM_HASH_BITS];
static DEFINE_SPINLOCK(table_lock);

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
 * The share of @part for @mm, which is made if there is none yet. Returns NULL
 * rather than wait for memory. On PREEMPT_RT it can sleep, so no filter may call it.
 */
void *latr_share_get(struct mm_struct *mm, const struct latr_part *part)
{
	struct latr_mm *record = latr_mm_find(mm) ?: create(mm);
	struct latr_share *share = latr_share_of(record, part), *earlier;

	if (share || !record)
		return share;
	share = kzalloc(part->share_size, GFP_NOWAIT | __GFP_NOWARN);
	if (!share)
		return NULL;
	share->record = record;
	share->mm = mm;
	if (part->init_share)
		part->init_share(share);
	earlier = cmpxchg(&record->shares[part->slot], NULL, share);
	if (earlier)
		kfree(share);
	return earlier ?: share;
}

/* No part may hold anything of this process any more. */
void latr_mm_destroy(struct latr_mm *record)
{
	struct latr_part *part;

	leave(record);
	latr_for_each_part(part) {
		struct latr_share *share = part->share_size ? latr_share_of(record, part) : NULL;

		if (!share)
			continue;
		if (part->free_share)
			part->free_share(share);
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

	lockdep_assert_held(&latr_control_lock);
	for (i = 0; i < ARRAY_SIZE(latr_mm_table); i++)
		hlist_for_each_entry_safe(record, next, &latr_mm_table[i].records, node)
			latr_mm_destroy(record);
}
