// SPDX-License-Identifier: GPL-2.0
/* The two halves of a flush, apart: this CPU's share, and the new generation. */
#include "compat/tlb/built_in.h"

#include "base/latr.h"

#include <asm/tlbflush.h>

#include "compat/tlb/local_flush.h"
#include "compat/hooks/symbols.h"

LATR_IMPORT(flush_tlb_local, void, void);
LATR_IMPORT_AS(flush_one_address, "flush_tlb_one_user", void, unsigned long);
LATR_DATA(tlb_single_page_flush_ceiling);

struct latr_symbol *const latr_local_flush_symbols[] = {
	&latr_symbol(flush_tlb_local),
	&latr_symbol(flush_one_address),
	&latr_symbol(tlb_single_page_flush_ceiling),
	NULL
};

/*
 * Flush a range of @mm, which this CPU has loaded, as flush_tlb_func() would,
 * and tell no other CPU. Returns the first generation that can follow the
 * changes to the page tables. Preemption must be off.
 */
u64 latr_tlb_flush_locally(struct mm_struct *mm, unsigned long start, unsigned long end,
			   unsigned int stride_shift)
{
	const unsigned long *ceiling = (void *)latr_symbol(tlb_single_page_flush_ceiling).address;
	unsigned long flags;

	local_irq_save(flags);
	if (end == TLB_FLUSH_ALL || (end - start) >> stride_shift > READ_ONCE(*ceiling))
		latr_call(flush_tlb_local)();
	else
		for (; start < end; start += 1UL << stride_shift)
			latr_call(flush_one_address)(start);
	local_irq_restore(flags);

	/* Pairs with inc_mm_tlb_gen(): whoever raises it next has the cleared entries in view. */
	smp_mb();
	return atomic64_read(&mm->context.tlb_gen) + 1;
}

/*
 * Raise the generation of @mm, which is a full barrier, and return it. No range
 * goes with it, so each CPU can reach it only by flushing all of @mm.
 */
u64 latr_tlb_raise(struct mm_struct *mm)
{
	return latr_guard(GENERATION) ? inc_mm_tlb_gen(mm) : atomic64_read(&mm->context.tlb_gen);
}
