# SPDX-License-Identifier: GPL-2.0
# Distributions backport, so ask the kernel's headers instead of its version.
# $(call latr-probe,MACRO,HEADER,PATTERN) defines MACRO if HEADER has PATTERN.
latr-probe = $(shell grep -qs '$(3)' $(srctree)/$(2) && echo -DLATR_HAVE_$(1))

ccflags-y += $(call latr-probe,SCHED_TICK,include/linux/sched.h,void sched_tick)
ccflags-y += $(call latr-probe,KALLSYMS_MODULE_ARG,include/linux/kallsyms.h,on_each_symbol.*const char \*. struct module)
ccflags-y += $(call latr-probe,UNMAP_TREE,include/linux/mm.h,unmap_vmas.*struct maple_tree)
ccflags-y += $(call latr-probe,UNMAP_STATE,include/linux/mm.h,unmap_vmas.*struct ma_state)
ccflags-y += $(call latr-probe,ENCODED_PAGES,include/asm-generic/tlb.h,encoded_pages)
ccflags-y += $(call latr-probe,START_GAP,include/linux/mm.h,unsigned long start_gap;)
ccflags-y += $(call latr-probe,ANON_RMAP_TREE,include/linux/mm.h,anon_rmap_tree_iter_first)
ccflags-y += $(call latr-probe,INLINE_MAPCOUNT,include/linux/mm.h,static inline int folio_mapcount)
ccflags-y += $(call latr-probe,FOLIO_RMAP,include/linux/rmap.h,folio_remove_rmap_ptes)
ccflags-y += $(call latr-probe,PERCPU_RSS,include/linux/mm_types.h,struct percpu_counter rss_stat)
ccflags-y += $(call latr-probe,WALK_VMA,include/linux/pagewalk.h,walk_page_range_vma)
ccflags-y += $(call latr-probe,CONST_ANON_LOCK,include/linux/rmap.h,anon_lock..const struct folio)
ccflags-y += $(call latr-probe,LRUVEC_UNLOCK,include/linux/memcontrol.h,void lruvec_unlock_irq)
ccflags-y += $(call latr-probe,PROTECTION_ARG,include/linux/mm.h,unsigned long end. pgprot_t newprot)
ccflags-y += $(call latr-probe,MEMCG_COUNTS_SCANS,include/linux/memcontrol.h,void count_memcg_events_mm)
ccflags-y += $(call latr-probe,MEMCG_IRQ_COUNT,include/linux/memcontrol.h,void __count_memcg_events)
ccflags-y += $(call latr-probe,RECENCY,include/linux/mm_inline.h,vma_has_recency)
ccflags-y += $(call latr-probe,MMAP_SEQCOUNT,include/linux/mm_types.h,seqcount_t mm_lock_seq)
ccflags-y += $(call latr-probe,LOCKED_STACK_GROWTH,include/linux/mm.h,lock_mm_and_find_vma)
