/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_COMPAT_TLB_H
#define LATR_COMPAT_TLB_H

#include <linux/cpumask.h>
#include <linux/mm_types.h>
#include <linux/mmu_notifier.h>
#include <linux/smp.h>

struct flush_tlb_info;

/**
 * struct latr_flush - what we need to know of a flush that the kernel asks for
 * @mm: the address space, or NULL if the flush is for whichever is loaded
 * @generation: the one that the kernel has raised for it
 * @frees_tables: whether page tables were detached
 * @is_own: whether latr itself asked for it
 * @trims: see latr_tlb_departed()
 */
struct latr_flush {
	struct mm_struct *mm;
	u64 generation;
	bool frees_tables, is_own, trims;
};

/* The CPUs that a flush would interrupt, and whether one of them is set apart for its task. */
struct latr_audience {
	unsigned int cpus;
	bool isolated;
};

/* A quick test. If it is false, no flush of @mm from this CPU interrupts another. */
static inline bool latr_tlb_has_company(struct mm_struct *mm)
{
	unsigned int self = raw_smp_processor_id(), word;

	/* With thousands of possible CPUs, cpumask_any_but() costs two calls. */
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		if (READ_ONCE(cpumask_bits(mm_cpumask(mm))[word]) &
		    ~(word == BIT_WORD(self) ? BIT_MASK(self) : 0))
			return true;
	return false;
}

bool latr_notifiers_walk_tables(struct mm_struct *mm);
bool latr_notifiers_mirror_tables(struct mm_struct *mm);

/*
 * Whether a device fills a TLB of its own from the page tables of @mm, which no sweep would reach. The answer
 * holds while the caller has the mmap lock, or that of a reverse map: a new MMU notifier takes them all.
 */
static __always_inline bool latr_device_walks_tables(struct mm_struct *mm)
{
	return unlikely(mm_has_notifiers(mm)) && latr_notifiers_walk_tables(mm);
}

/* Likewise, whether a driver copies PTEs of @mm for its device, as those of GPUs and RDMA do. */
static __always_inline bool latr_device_mirrors_tables(struct mm_struct *mm)
{
	return unlikely(mm_has_notifiers(mm)) && latr_notifiers_mirror_tables(mm);
}

struct latr_flush latr_tlb_describe(const struct flush_tlb_info *info);
const char *latr_tlb_flush_flaw(void);
bool latr_tlb_flush_is_own(void);
bool latr_tlb_is_lazy(int cpu);

/* Which CPUs a flush must reach */
unsigned int latr_tlb_targets(struct cpumask *targets, const struct cpumask *cpus,
			      const struct flush_tlb_info *info);
unsigned int latr_tlb_add_targets(struct cpumask *targets, struct mm_struct *mm, bool frees_tables);

/* Which the kernel's own would interrupt */
unsigned int latr_tlb_interrupted(const struct cpumask *cpus, const struct flush_tlb_info *info);
struct mm_struct *latr_tlb_flushed_mm(const struct flush_tlb_info *info);
struct latr_audience latr_tlb_audience(struct mm_struct *mm);
unsigned int latr_tlb_departed(struct cpumask *departed, const struct cpumask *cpus,
			       const struct flush_tlb_info *info);
const struct flush_tlb_info *latr_tlb_trimming(const struct flush_tlb_info *info);

/* This CPU's share of a flush */
void latr_tlb_flush_here(const struct flush_tlb_info *info);
u64 latr_tlb_flush_locally(struct mm_struct *mm, unsigned long start, unsigned long end,
			   unsigned int stride_shift);
void latr_tlb_catch_up(int initiator);
u64 latr_tlb_generation_here(void);
u64 latr_tlb_raise(struct mm_struct *mm);
u64 latr_tlb_begin_flush(struct mm_struct *mm);

/* Real flushes */
unsigned int latr_tlb_flush_mm(struct mm_struct *mm);
unsigned int latr_tlb_flush_range(struct mm_struct *mm, unsigned long start, unsigned long end);
unsigned int latr_tlb_interrupt(struct cpumask *cpus, smp_call_func_t flush, void *argument);

extern struct latr_symbol *const latr_tlb_symbols[], *const latr_local_flush_symbols[];

#endif /* LATR_COMPAT_TLB_H */
