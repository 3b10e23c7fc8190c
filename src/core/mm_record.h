/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A record is what latr keeps for one address space, from its first lazy call until
 * it exits. The record itself is small. A part that needs more for each process has
 * a share: a structure of its own, allocated when that process first uses the part.
 *
 * A record and its shares stay valid for as long as the caller is a user of the
 * address space, or is inside an RCU read section.
 */
#ifndef LATR_MM_RECORD_H
#define LATR_MM_RECORD_H

#include <linux/hash.h>
#include <linux/sched.h>

#include "base/stats.h"
#include "core/part.h"

#define LATR_MAX_SHARES 6

/**
 * struct latr_mm - the record of an address space
 * @node: in its bucket
 * @mm: the address space; its exit_mmap() ends the record
 * @shares: by the slots of their kinds
 * @rcu: for freeing
 * @cpus: see latr_mm_cpus()
 */
struct latr_mm {
	struct hlist_node node;
	struct mm_struct *mm;
	struct latr_share *shares[LATR_MAX_SHARES];
	struct rcu_head rcu;
	unsigned long cpus[];
};

/* The first member of every share. */
struct latr_share {
	struct latr_mm *record;
	struct mm_struct *mm;
	struct rcu_head rcu;
};

/**
 * struct latr_share_kind - the shares of one part
 * @size: of each
 * @has_cpus: whether a cpumask follows it
 * @init: prepares a new one, which is all zeroes. May be NULL
 * @free: frees what one points to. May be NULL
 * @slot: where a record keeps it
 */
struct latr_share_kind {
	size_t size;
	bool has_cpus;
	void (*init)(struct latr_share *share);
	void (*free)(struct latr_share *share);
	unsigned int slot;
};

/* The CPUs that have ever held something of this process. */
static inline struct cpumask *latr_mm_cpus(struct latr_mm *record)
{
	return to_cpumask(record->cpus);
}

static inline void latr_mm_note_cpu(struct latr_mm *record, int cpu)
{
	if (!cpumask_test_cpu(cpu, latr_mm_cpus(record)))
		cpumask_set_cpu(cpu, latr_mm_cpus(record));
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

#define LATR_MM_HASH_BITS LATR_SIZE(10, 1)
extern struct latr_mm_bucket latr_mm_table[1 << LATR_MM_HASH_BITS];

static __always_inline struct latr_mm_bucket *latr_mm_bucket(const struct mm_struct *mm)
{
	return &latr_mm_table[hash_ptr(mm, LATR_MM_HASH_BITS)];
}

/* Needs the RCU read lock. */
#define latr_for_each_record(record) \
	for (unsigned int __bucket = 0; __bucket < ARRAY_SIZE(latr_mm_table); __bucket++) \
		hlist_for_each_entry_rcu(record, &latr_mm_table[__bucket].records, node)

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

/* The record of @mm, if any. The caller is a user of @mm. */
static __always_inline struct latr_mm *latr_mm_find(const struct mm_struct *mm)
{
	struct latr_mm_bucket *bucket = latr_mm_bucket(mm);

	/* Pairs with enter(). */
	if (likely(smp_load_acquire(&bucket->mm) == mm))
		return READ_ONCE(bucket->record);
	return likely(hlist_empty(&bucket->records)) ? NULL : latr_mm_search(mm);
}

/* The share of @kind in @record, if there is one. @record may be NULL. */
static __always_inline void *latr_share_of(const struct latr_mm *record,
					   const struct latr_share_kind *kind)
{
	return record ? READ_ONCE(record->shares[kind->slot]) : NULL;
}

static __always_inline void *latr_share_find(const struct mm_struct *mm,
					     const struct latr_share_kind *kind)
{
	return latr_share_of(latr_mm_find(mm), kind);
}

int latr_share_register(struct latr_share_kind *kind);
void *latr_share_get(struct mm_struct *mm, const struct latr_share_kind *kind);
void latr_mm_destroy(struct latr_mm *record);
void latr_mm_destroy_all(void);

#endif /* LATR_MM_RECORD_H */
