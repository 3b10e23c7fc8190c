// SPDX-License-Identifier: GPL-2.0
/* The hooks for flushes, and for whatever makes or ends a mapping. hook.h explains the macros. */
#include "base/latr.h"

#include <linux/kprobes.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <uapi/linux/membarrier.h>

#include "hooks/hook.h"
#include "hooks/syscall.h"

/* Flushes */

PROTOTYPE(native_flush_tlb_multi, void, const struct cpumask *cpus, const struct flush_tlb_info *info);
HOOK_WRAP(native_flush_tlb_multi, shootdown, true, (arg(cpus), arg(info)),
	  original(native_flush_tlb_multi)(call->cpus, call->info), HOT, CALLED_LOCALLY,
	  NAMED_BY(latr_platform_flush_function));
WRAPPED_EVENT(shootdown, 3, native_flush_tlb_multi)

PROTOTYPE(flush_tlb_mm_range, void, struct mm_struct *mm, unsigned long start, unsigned long end,
	  unsigned int stride_shift, bool frees_tables);
HOOK_WRAP(flush_tlb_mm_range, range_flush, true,
	  (arg(mm), arg(start), arg(end), arg(stride_shift), arg(frees_tables)),
	  original(flush_tlb_mm_range)(arg(mm), arg(start), arg(end), arg(stride_shift), arg(frees_tables)),
	  HOT);
WRAPPED_EVENT(range_flush, 1, flush_tlb_mm_range)

#ifdef LATR_HAVE_SCHED_TICK
LEADING_AS(tick, "sched_tick", latr_word none);
#else
LEADING_AS(tick, "scheduler_tick", latr_word none);
#endif
HOOK_OBSERVE(tick, tick, true, (), HOT);
OBSERVED_EVENT(tick, 1, tick)

/* The other commands only ask or register. */
#define BARRIERS \
	(MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED | \
	 MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE | MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ)

LEADING_AS(membarrier, "__x64_sys_membarrier", const struct pt_regs *regs);
LEADING_AS(membarrier_ia32, "__ia32_sys_membarrier", const struct pt_regs *regs);
HOOK_OBSERVE(membarrier, barrier, latr_syscall_arg(arg(regs), 0) & BARRIERS, (),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMBARRIER)));
HOOK_OBSERVE(membarrier_ia32, barrier, latr_syscall_arg(arg(regs), 0) & BARRIERS, (),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMBARRIER) && IS_ENABLED(CONFIG_IA32_EMULATION)));
OBSERVED_EVENT(barrier, 1, membarrier, membarrier_ia32)

/* Unmapping */

static __always_inline bool is_own(const struct vm_area_struct *first)
{
	return first && first->vm_mm == current->mm;
}

#if defined(LATR_HAVE_UNMAP_TREE)

LEADING(unmap_vmas, struct mmu_gather *tlb, struct maple_tree *tree, struct vm_area_struct *first,
	unsigned long start, unsigned long end);
HOOK_PRECEDE(unmap_vmas, unmap, is_own(arg(first)),
	     (arg(tlb), arg(tree), arg(first), arg(start), arg(end)), HOT);

#elif defined(LATR_HAVE_UNMAP_STATE)

LEADING(unmap_vmas, struct mmu_gather *tlb, struct ma_state *mas, struct vm_area_struct *first,
	unsigned long start, unsigned long end);
HOOK_PRECEDE(unmap_vmas, unmap, is_own(arg(first)),
	     (arg(tlb), arg(mas)->tree, arg(first), arg(start), arg(end)), HOT);

#else

#define PRIVATE_UNMAP_DESC

/* The start of a structure that is private to mm/vma.h. */
struct unmap_desc {
	struct ma_state *mas;
	struct vm_area_struct *first;
	unsigned long pg_start, pg_end;
	unsigned long vma_start, vma_end;
};

LATR_LAYOUT(unmap_desc, LATR_MEMBER(unmap_desc, struct ma_state *, mas),
	    LATR_MEMBER(unmap_desc, struct vm_area_struct *, first),
	    LATR_MEMBER(unmap_desc, unsigned long, vma_start),
	    LATR_MEMBER(unmap_desc, unsigned long, vma_end));

LEADING(unmap_vmas, struct mmu_gather *tlb, struct unmap_desc *desc);
HOOK_PRECEDE(unmap_vmas, unmap, is_own(arg(desc)->first),
	     (arg(tlb), arg(desc)->mas->tree, arg(desc)->first, arg(desc)->vma_start, arg(desc)->vma_end),
	     HOT, READS(&latr_layout_unmap_desc));

#endif

PRECEDED_EVENT(unmap, 3, unmap_vmas)

#ifdef PRIVATE_UNMAP_DESC
static struct {
	struct kprobe probe;
	struct task_struct *task;
	unsigned long start, end;
	bool matched;
} trial;

static int compare_desc(struct kprobe *probe, struct pt_regs *regs)
{
	const struct unmap_desc *desc = (void *)regs_get_kernel_argument(regs, 1);
	struct maple_tree *tree;
	unsigned long first;

	if (current == trial.task)
		trial.matched = !get_kernel_nofault(tree, &desc->mas->tree) &&
				!get_kernel_nofault(first, &desc->first->vm_start) &&
				object_is_on_stack(tree) && first == trial.start &&
				desc->vma_start == trial.start && desc->vma_end == trial.end;
	return 0;
}
#endif

/*
 * The hook on unmap_vmas() may follow pointers in our copy of a structure, and a wrong copy would
 * crash it. So before it is attached, a kprobe compares that copy with a munmap() whose arguments
 * we know, in a way that cannot fault. Call this before that munmap().
 */
void latr_unmap_layout_watch(unsigned long start, unsigned long length)
{
#ifdef PRIVATE_UNMAP_DESC
	/* A probe takes long to remove, and the kernel cannot change. */
	if (trial.matched)
		return;
	trial = (typeof(trial)){
		{ .symbol_name = "unmap_vmas", .pre_handler = compare_desc }, current, start, start + length
	};
	if (register_kprobe(&trial.probe))
		trial.task = NULL;
#endif
}

/* After that munmap(): whether the hook may be attached. */
bool latr_unmap_layout_fits(void)
{
#ifdef PRIVATE_UNMAP_DESC
	if (trial.task)
		unregister_kprobe(&trial.probe);
	trial.task = NULL;
	return trial.matched;
#else
	return true;
#endif
}

PROTOTYPE(tlb_finish_mmu, void, struct mmu_gather *tlb);
HOOK_WRAP(tlb_finish_mmu, last_flush, true, (arg(tlb)), original(tlb_finish_mmu)(call->gather), HOT);
WRAPPED_EVENT(last_flush, 2, tlb_finish_mmu)

PROTOTYPE(___pte_free_tlb, void, struct mmu_gather *tlb, struct page *table);
HOOK_WRAP(___pte_free_tlb, table_free, true, (arg(tlb), arg(table)),
	  original(___pte_free_tlb)(call->gather, call->table), HOT);
WRAPPED_EVENT(table_free, 1, ___pte_free_tlb)

PROTOTYPE(free_pages_and_swap_cache, void, void **entries, int nr);
HOOK_WRAP(free_pages_and_swap_cache, page_free, true, (arg(entries), arg(nr)),
	  original(free_pages_and_swap_cache)(call->entries, call->nr), HOT);
WRAPPED_EVENT(page_free, 1, free_pages_and_swap_cache)

PROTOTYPE(unlink_anon_vmas, void, struct vm_area_struct *vma);
HOOK_WRAP(unlink_anon_vmas, vma_end, arg(vma)->anon_vma, (arg(vma)),
	  original(unlink_anon_vmas)(call->vma), HOT);
WRAPPED_EVENT(vma_end, 2, unlink_anon_vmas)

LEADING(exit_mmap, struct mm_struct *mm);
HOOK_PRECEDE(exit_mmap, exit, true, (arg(mm)));
PRECEDED_EVENT(exit, 1, exit_mmap)

/* Whatever creates or grows a VMA */

PROTOTYPE(vm_unmapped_area, unsigned long, struct vm_unmapped_area_info *info);
HOOK_WRAP(vm_unmapped_area, area_search, true, (arg(info)), original(vm_unmapped_area)(call->info), HOT);
WRAPPED_EVENT(area_search, 1, vm_unmapped_area)

/* mmap_region() takes its flags in one register. */
#ifdef NUM_VMA_FLAG_BITS
static_assert(NUM_VMA_FLAG_BITS == BITS_PER_LONG);
#endif

PROTOTYPE(mmap_region, unsigned long, struct file *file, unsigned long start, unsigned long length,
	  unsigned long flags, unsigned long offset, struct list_head *events);
HOOK_WRAP(mmap_region, mmap, true,
	  (current->mm, arg(start), arg(start) + arg(length), arg(flags), arg(file)),
	  original(mmap_region)(arg(file), arg(start), arg(length), call->flags, arg(offset), arg(events)),
	  HOT);
WRAPPED_EVENT(mmap, 3, mmap_region)

LEADING(do_brk_flags, void *place, struct vm_area_struct *vma, unsigned long start, unsigned long length);
HOOK_OBSERVE(do_brk_flags, brk, true, (current->mm, arg(start), arg(start) + arg(length)), CALLED_LOCALLY);
OBSERVED_EVENT(brk, 1, do_brk_flags)

LEADING(copy_vma, struct vm_area_struct **vma, unsigned long start, unsigned long length);
HOOK_OBSERVE(copy_vma, remap_move, true,
	     ((*arg(vma))->vm_mm, arg(start), arg(start) + arg(length), (*arg(vma))->vm_flags));
OBSERVED_EVENT(remap_move, 1, copy_vma)

#if LATR_SINCE(6, 7)
LEADING_AS(remap_growth, "vma_merge_extend", void *place, struct vm_area_struct *vma, unsigned long delta);
HOOK_OBSERVE(remap_growth, remap_growth, true, (current->mm, arg(vma)->vm_end, arg(vma)->vm_end + arg(delta)));
#else
LEADING_AS(remap_growth, "vma_to_resize", unsigned long address, unsigned long old_length,
	   unsigned long new_length);
HOOK_OBSERVE(remap_growth, remap_growth, true,
	     (current->mm, arg(address) + arg(old_length), arg(address) + arg(new_length)));
#endif
OBSERVED_EVENT(remap_growth, 1, remap_growth)

/* A debugger can grow the stack of another process. */
LEADING(expand_downwards, struct vm_area_struct *vma, unsigned long address);
HOOK_OBSERVE(expand_downwards, stack_growth, true,
	     (arg(vma)->vm_mm, arg(address) & PAGE_MASK, arg(vma)->vm_start), CALLED_LOCALLY);
OBSERVED_EVENT(stack_growth, 1, expand_downwards)

LEADING(insert_vm_struct, struct mm_struct *mm, struct vm_area_struct *vma);
HOOK_OBSERVE(insert_vm_struct, special_mapping, true,
	     (arg(mm), arg(vma)->vm_start, arg(vma)->vm_end, arg(vma)->vm_flags));
OBSERVED_EVENT(special_mapping, 1, insert_vm_struct)

PROTOTYPE(do_prlimit, int, struct task_struct *task, unsigned int resource, struct rlimit *new,
	  struct rlimit *old);
HOOK_WRAP(do_prlimit, stack_limit,
	  arg(resource) == RLIMIT_STACK && arg(new) && same_thread_group(arg(task), current), (0),
	  original(do_prlimit)(arg(task), arg(resource), arg(new), arg(old)), CALLED_LOCALLY);

/* For another process do_prlimit() runs under tasklist_lock, so we wrap the system call. */
static bool sets_stack_limit_by_pid(const struct pt_regs *regs)
{
	return (pid_t)latr_syscall_arg(regs, 0) && (u32)latr_syscall_arg(regs, 1) == RLIMIT_STACK &&
	       latr_syscall_arg(regs, 2);
}

PROTOTYPE_AS(prlimit, "__x64_sys_prlimit64", long, const struct pt_regs *regs);
PROTOTYPE_AS(prlimit_ia32, "__ia32_sys_prlimit64", long, const struct pt_regs *regs);
HOOK_WRAP(prlimit, stack_limit, sets_stack_limit_by_pid(arg(regs)), (latr_syscall_arg(arg(regs), 0)),
	  original(prlimit)(arg(regs)), UNWATCHED);
HOOK_WRAP(prlimit_ia32, stack_limit, sets_stack_limit_by_pid(arg(regs)), (latr_syscall_arg(arg(regs), 0)),
	  original(prlimit_ia32)(arg(regs)), ONLY_IF(IS_ENABLED(CONFIG_IA32_EMULATION)));
WRAPPED_EVENT(stack_limit, 1, do_prlimit, prlimit, prlimit_ia32)
