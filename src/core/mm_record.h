/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_MM_RECORD_H
#define LATR_MM_RECORD_H

#include <linux/hash.h>
#include <linux/sched.h>

#include "unmap/quarantine.h"
#include "recycle/recycle_flush.h"
#include "unmap/spare_table.h"
#include "core/sweep_hook.h"
#include "unmap/vacancy.h"

/**
 * struct latr_mm - what latr keeps for an address space
 * @node: in its bucket
 * @mm: the address space; its exit_mmap() ends the record
 * @selftest: whether this is the self-test's scratch address space
 * @mark: the munmap() in progress. There is at most one, because each starts
 *	under the mmap write lock and keeps at least the read lock to its end
 * @quarantine: addresses that other CPUs may still translate
 * @vacancy: where steering need not look for mappings
 * @fence: a mapped address below every stack, which saves munmap() a lookup; or 0
 * @stack_pages: the size of all stacks when @fence was set
 * @spare: an empty page table, kept for the next mapping
 * @withheld: the flushes that recycling has left out
 * @rcu: for freeing
 * @masks: two sets of CPUs; see below
 */
struct latr_mm {
	struct hlist_node node;
	struct mm_struct *mm;
	bool selftest;
	struct latr_mark mark;
	struct latr_quarantine quarantine;
	struct latr_vacancy vacancy;
	unsigned long fence, stack_pages;
	struct latr_spare spare;
	struct latr_withheld withheld;
	struct rcu_head rcu;
	unsigned long masks[];
};

/* The CPUs whose rings or recycling bins have ever held something of it. */
static inline struct cpumask *latr_mm_rings(struct latr_mm *record)
{
	return to_cpumask(record->masks);
}

static inline void latr_mm_note_ring(struct latr_mm *record, int cpu)
{
	if (!cpumask_test_cpu(cpu, latr_mm_rings(record)))
		cpumask_set_cpu(cpu, latr_mm_rings(record));
}

/* The CPUs whose tables may retain pages of it. Each bit belongs to that table's lock. */
static inline struct cpumask *latr_mm_retaining(struct latr_mm *record)
{
	return to_cpumask(record->masks + cpumask_size() / sizeof(long));
}

/**
 * struct latr_mm_bucket - the records whose address spaces hash alike
 * @mm: one of those address spaces, or NULL
 * @record: the record of @mm. Its users can read both without RCU, as neither
 *	changes before @mm exits
 * @records: all of them, under RCU
 */
struct latr_mm_bucket {
	const struct mm_struct *mm;
	struct latr_mm *record;
	struct hlist_head records;
} __aligned(32);

#define LATR_MM_HASH_BITS 10
extern struct latr_mm_bucket latr_mm_table[1 << LATR_MM_HASH_BITS];

static __always_inline struct latr_mm_bucket *latr_mm_bucket(const struct mm_struct *mm)
{
	/* Only at load can a test ask for this, as it moves every record. */
	if (latr_pretend(ONE_BUCKET))
		return &latr_mm_table[!!mm];
	return &latr_mm_table[hash_ptr(mm, LATR_MM_HASH_BITS)];
}

/* The long way. A caller that is no user of @mm takes it, and holds the RCU read lock. */
static __always_inline struct latr_mm *latr_mm_search(const struct mm_struct *mm)
{
	struct latr_mm *record;

	rcu_read_lock_sched();
	hlist_for_each_entry_rcu(record, &latr_mm_bucket(mm)->records, node)
		if (record->mm == mm)
			break;
	rcu_read_unlock_sched();
	return record;
}

/* The record of @mm, if any. It stays valid while the caller is a user of @mm. */
static __always_inline struct latr_mm *latr_mm_find(const struct mm_struct *mm)
{
	struct latr_mm_bucket *bucket = latr_mm_bucket(mm);

	/* Pairs with enter(). */
	if (likely(smp_load_acquire(&bucket->mm) == mm))
		return READ_ONCE(bucket->record);
	return likely(hlist_empty(&bucket->records)) ? NULL : latr_mm_search(mm);
}

/* The current task's record, if that task is inside a marked munmap(). */
static __always_inline struct latr_mm *latr_mm_marked(void)
{
	struct latr_mm *record = latr_mm_find(current->mm);

	return record && READ_ONCE(record->mark.task) == current ? record : NULL;
}

/* The record of @mm, if that may have addresses in quarantine. */
static __always_inline struct latr_mm *latr_mm_quarantined(struct mm_struct *mm)
{
	struct latr_mm *record = latr_mm_find(mm);

	return record && !latr_quarantine_empty(&record->quarantine) ? record : NULL;
}

static inline bool latr_mm_retains(const struct mm_struct *mm)
{
	struct latr_mm *record = latr_mm_find(mm);

	return record && !cpumask_empty(latr_mm_retaining(record));
}

struct latr_mm *latr_mm_create(struct mm_struct *mm);
void latr_mm_forget_fences(void);
bool latr_mm_any_marked(const struct latr_state_kind *kind);
void latr_mm_destroy_all(void);

extern struct latr_symbol *const latr_mm_symbols[];

#endif /* LATR_MM_RECORD_H */
