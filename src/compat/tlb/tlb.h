/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_COMPAT_TLB_H
#define LATR_COMPAT_TLB_H

#include <linux/cpumask.h>
#include <linux/mm_types.h>

struct flush_tlb_info;

/* What we need to know of a flush. It fits two registers. */
struct latr_flush {
	u64 generation;
	bool is_of_mm;
	bool frees_tables;
};

struct latr_flush latr_tlb_describe(const struct flush_tlb_info *info, const struct mm_struct *mm);
bool latr_tlb_has_loaded(int cpu, const struct mm_struct *mm);
unsigned int latr_tlb_targets(struct cpumask *targets, const struct cpumask *cpus,
			      const struct flush_tlb_info *info);
void latr_tlb_flush_here(const struct flush_tlb_info *info);
void latr_tlb_catch_up(int initiator);
u64 latr_tlb_generation_here(void);
u64 latr_tlb_begin_flush(struct mm_struct *mm);
unsigned int latr_tlb_page_targets(struct cpumask *targets, struct mm_struct *mm);
unsigned int latr_tlb_count_targets(struct mm_struct *mm);
unsigned int latr_tlb_flush_mm(struct mm_struct *mm);

extern struct latr_symbol *const latr_tlb_symbols[];

#endif /* LATR_COMPAT_TLB_H */
