// SPDX-License-Identifier: GPL-2.0
/*
 * The hooks for a process's advice, and for whatever looks at its pages or moves it to another
 * cgroup. hook.h explains the macros.
 */
#include "base/latr.h"

#include <linux/mempolicy.h>
#include <linux/pagewalk.h>
#include <linux/sched/task.h>
#include <linux/userfaultfd_k.h>

#include "compat/anon.h"
#include "compat/gather.h"
#include "hooks/hook.h"
#include "hooks/syscall.h"

/* Advice */

PROTOTYPE(do_madvise, int, struct mm_struct *mm, unsigned long start, size_t length, int advice);
HOOK_WRAP(do_madvise, advice, arg(mm) == current->mm && arg(length), (arg(start), arg(length), arg(advice)),
	  LINGERING(original(do_madvise)(arg(mm), arg(start), arg(length), arg(advice))),
	  HOT, OPTIONAL, CALLED_LOCALLY);

/* RHEL 9's compiler splits that function. There we wrap the system calls instead. */
#define syscall_arg(n)	latr_syscall_arg(arg(regs), n)

PROTOTYPE_AS(madvise, "__x64_sys_madvise", long, const struct pt_regs *regs);
PROTOTYPE_AS(madvise_ia32, "__ia32_sys_madvise", long, const struct pt_regs *regs);
HOOK_WRAP(madvise, advice, syscall_arg(1), (syscall_arg(0), syscall_arg(1), syscall_arg(2)),
	  LINGERING(original(madvise)(arg(regs))), HOT, UNLESS(do_madvise));
HOOK_WRAP(madvise_ia32, advice, syscall_arg(1), (syscall_arg(0), syscall_arg(1), syscall_arg(2)),
	  LINGERING(original(madvise_ia32)(arg(regs))), OPTIONAL, UNLESS(do_madvise));
WRAPPED_EVENT(advice, 1, do_madvise, madvise, madvise_ia32)

/* Where this can purge, its loop over the vector does not call do_madvise(). */
PROTOTYPE_AS(process_madvise, "__x64_sys_process_madvise", long, const struct pt_regs *regs);
HOOK_WRAP(process_madvise, vector_advice, !(u32)syscall_arg(4),
	  (syscall_arg(0), (void __user *)syscall_arg(1), syscall_arg(2), syscall_arg(3)),
	  LINGERING(original(process_madvise)(arg(regs))), NEEDLESS_IF(!LATR_PROCESS_MADVISE_PURGES));
WRAPPED_EVENT(vector_advice, 1, process_madvise)

struct zap_details;

#ifdef LATR_HAVE_MADVISE_GATHER

#ifdef LATR_HAVE_ZAP_VMA_RANGE
#define ZAP_FUNCTION "zap_vma_range_batched"
#else
#define ZAP_FUNCTION "zap_page_range_single_batched"
#endif

PROTOTYPE_AS(zap, ZAP_FUNCTION, void, struct mmu_gather *tlb, struct vm_area_struct *vma,
	     unsigned long start, unsigned long length, struct zap_details *details);

/* The gather may have earlier ranges of the same call, which need their flush. */
static void zap(struct latr_zap *call, struct mmu_gather *tlb, unsigned long start, unsigned long length,
		struct zap_details *details)
{
	bool alone = latr_gather_is_clean(tlb);

	original(zap)(tlb, call->vma, start, length, details);
	call->spared = call->needs_no_flush && alone && latr_gather_spare_flush(tlb);
}

HOOK_WRAP(zap, zap, true, (arg(vma)), zap(call, arg(tlb), arg(start), arg(length), arg(details)));
WRAPPED_EVENT(zap, 1, zap)

#else

PROTOTYPE_AS(zap, "zap_page_range_single", void, struct vm_area_struct *vma, unsigned long start,
	     unsigned long length, struct zap_details *details);
LATR_IMPORT_AS(drain_before_zap, "lru_add_drain", void, void);
LATR_IMPORT(tlb_gather_mmu, void, struct mmu_gather *, struct mm_struct *);
LATR_IMPORT(unmap_page_range, void, struct mmu_gather *, struct vm_area_struct *, unsigned long,
	    unsigned long, struct zap_details *);
LATR_IMPORT_AS(finish_gather, "tlb_finish_mmu", void, struct mmu_gather *);

static struct latr_symbol *const zap_symbols[] = {
	&latr_symbol(drain_before_zap),
	&latr_symbol(tlb_gather_mmu),
	&latr_symbol(unmap_page_range),
	&latr_symbol(finish_gather),
	NULL
};

/* Here the function keeps its gather to itself, so we take its few steps instead. */
static void zap(struct latr_zap *call, unsigned long start, unsigned long length, struct zap_details *details)
{
	struct latr_gather_room room;
	struct mmu_gather *tlb = (void *)&room;

	latr_call(drain_before_zap)();
	latr_call(tlb_gather_mmu)(tlb, call->vma->vm_mm);
	update_hiwater_rss(call->vma->vm_mm);
	latr_call(unmap_page_range)(tlb, call->vma, start, start + length, details);
	call->spared = call->needs_no_flush && latr_gather_spare_flush(tlb);
	latr_call(finish_gather)(tlb);
}

HOOK_WRAP(zap, zap, arg(length) && range_in_vma(arg(vma), arg(start), arg(start) + arg(length)), (arg(vma)),
	  zap(call, arg(start), arg(length), arg(details)));
WRAPPED_EVENT_WITH(zap, 1, zap_symbols, zap)

#endif

/* Whatever can tell a page of zeroes from a missing one */

/* A walk is known by its callback. */
LATR_DATA(mincore_pte_range);
LATR_DATA(mlock_pte_range);
LATR_DATA(madvise_cold_or_pageout_pte_range);
LATR_DATA(madvise_free_pte_range);
LATR_DATA_IF(clear_refs_pte_range, IS_ENABLED(CONFIG_PROC_PAGE_MONITOR));
LATR_DATA_IF(pagemap_pmd_range, IS_ENABLED(CONFIG_PROC_PAGE_MONITOR));
LATR_OPTIONAL(pagemap_scan_pmd_entry);
LATR_OPTIONAL(queue_folios_pte_range);
LATR_OPTIONAL(queue_pages_pte_range);

static struct latr_symbol *const walk_symbols[] = {
	&latr_symbol(mincore_pte_range),
	&latr_symbol(mlock_pte_range),
	&latr_symbol(madvise_cold_or_pageout_pte_range),
	&latr_symbol(madvise_free_pte_range),
	&latr_symbol(clear_refs_pte_range),
	&latr_symbol(pagemap_pmd_range),
	&latr_symbol(pagemap_scan_pmd_entry),
	&latr_symbol(queue_folios_pte_range),
	&latr_symbol(queue_pages_pte_range),
	NULL
};

#define walk_is(ops, callback)	((unsigned long)(ops)->pmd_entry == latr_symbol(callback).address)

static enum latr_walk_purpose purpose_of(const struct mm_walk_ops *ops)
{
	if (!ops->pmd_entry)
		return LATR_WALK_OTHER;
	if (walk_is(ops, madvise_free_pte_range))
		return LATR_WALK_FREES;
	if (walk_is(ops, mlock_pte_range))
		return LATR_WALK_LOCKS;
	if (walk_is(ops, clear_refs_pte_range))
		return LATR_WALK_TRACKS;
	if (walk_is(ops, mincore_pte_range) || walk_is(ops, pagemap_pmd_range) ||
	    walk_is(ops, pagemap_scan_pmd_entry) || walk_is(ops, queue_folios_pte_range) ||
	    walk_is(ops, queue_pages_pte_range) || walk_is(ops, madvise_cold_or_pageout_pte_range))
		return LATR_WALK_LOOKS;
	return LATR_WALK_OTHER;
}

/* A kernel that lacks the second function has all its walks in the first. */
PROTOTYPE(walk_page_range, int, struct mm_struct *mm, unsigned long start, unsigned long end,
	  const struct mm_walk_ops *ops, void *private);
PROTOTYPE(walk_page_range_vma, int, struct vm_area_struct *vma, unsigned long start, unsigned long end,
	  const struct mm_walk_ops *ops, void *private);
HOOK_WRAP(walk_page_range, walk, purpose_of(arg(ops)) != LATR_WALK_OTHER,
	  (arg(mm), arg(start), arg(end), purpose_of(arg(ops))),
	  original(walk_page_range)(arg(mm), arg(start), arg(end), arg(ops), arg(private)));
HOOK_WRAP(walk_page_range_vma, walk, purpose_of(arg(ops)) != LATR_WALK_OTHER,
	  (arg(vma)->vm_mm, arg(start), arg(end), purpose_of(arg(ops))),
	  original(walk_page_range_vma)(arg(vma), arg(start), arg(end), arg(ops), arg(private)), OPTIONAL);
WRAPPED_EVENT_WITH(walk, 1, walk_symbols, walk_page_range, walk_page_range_vma)

LEADING(copy_page_range, struct vm_area_struct *child, struct vm_area_struct *parent);
HOOK_PRECEDE(copy_page_range, fork, true, (arg(parent)->vm_mm));
PRECEDED_EVENT(fork, 1, copy_page_range)

/* A compiler may inline this one's first test, and name the rest apart. We read no argument. */
LEADING_AS(move_page_tables_body, "move_page_tables.part.0", latr_word unused);
LEADING(move_page_tables, latr_word unused);
HOOK_PRECEDE(move_page_tables_body, remap, true, (current->mm), OPTIONAL);
HOOK_PRECEDE(move_page_tables, remap, true, (current->mm), UNLESS(move_page_tables_body));
PRECEDED_EVENT(remap, 1, move_page_tables_body, move_page_tables)

LEADING(dump_user_range, void *dump);
HOOK_PRECEDE(dump_user_range, core_dump, true, (current->mm), ONLY_IF(IS_ENABLED(CONFIG_ELF_CORE)));
PRECEDED_EVENT(core_dump, 1, dump_user_range)

LEADING(kernel_move_pages, pid_t pid);
HOOK_PRECEDE(kernel_move_pages, page_query, true, (arg(pid)), ONLY_IF(LATR_MOVES_PAGES));
PRECEDED_EVENT(page_query, 1, kernel_move_pages)

/*
 * The last two are one function, for advice that a process gives only itself. Updates within a
 * series have renamed it, and no header tells.
 */
LEADING(populate_vma_page_range, struct vm_area_struct *vma, unsigned long start, unsigned long end);
LEADING(faultin_page_range, void *place, unsigned long start, unsigned long end);
LEADING(faultin_vma_page_range, void *place, unsigned long start, unsigned long end);
HOOK_PRECEDE(populate_vma_page_range, populate, true, (arg(vma)->vm_mm, arg(start), arg(end)));
HOOK_PRECEDE(faultin_page_range, populate, true, (current->mm, arg(start), arg(end)), OPTIONAL);
HOOK_PRECEDE(faultin_vma_page_range, populate, true, (current->mm, arg(start), arg(end)),
	     UNLESS(faultin_page_range));
PRECEDED_EVENT(populate, 1, populate_vma_page_range, faultin_page_range, faultin_vma_page_range)

/* With linear address masking, the kernel strips a pointer's tag only after our hook. */
#define FIRST_TAKEN	(arg(start) & GENMASK(56, PAGE_SHIFT))
#define TAKEN_RANGE	FIRST_TAKEN, FIRST_TAKEN + PFN_PHYS((unsigned long)arg(nr)), arg(flags)

LEADING(pin_user_pages, unsigned long start, unsigned long nr, unsigned int flags);
LEADING(pin_user_pages_remote, struct mm_struct *mm, unsigned long start, unsigned long nr, unsigned int flags);
HOOK_PRECEDE(pin_user_pages, pinning, true, (current->mm, TAKEN_RANGE));
HOOK_PRECEDE(pin_user_pages_remote, pinning, true, (arg(mm), TAKEN_RANGE));
PRECEDED_EVENT(pinning, 1, pin_user_pages, pin_user_pages_remote)

PROTOTYPE(get_user_pages_fast, int, unsigned long start, int nr, unsigned int flags, struct page **pages);
PROTOTYPE(pin_user_pages_fast, int, unsigned long start, int nr, unsigned int flags, struct page **pages);
HOOK_WRAP(get_user_pages_fast, fast_taking, true, (current->mm, TAKEN_RANGE, arg(pages)),
	  LINGERING(original(get_user_pages_fast)(arg(start), arg(nr), arg(flags), arg(pages))));
HOOK_WRAP(pin_user_pages_fast, fast_taking, true, (current->mm, TAKEN_RANGE, arg(pages)),
	  LINGERING(original(pin_user_pages_fast)(arg(start), arg(nr), arg(flags), arg(pages))));
WRAPPED_EVENT(fast_taking, 1, get_user_pages_fast, pin_user_pages_fast)

LEADING(new_userfaultfd, int flags);
HOOK_PRECEDE(new_userfaultfd, new_userfaultfd, true, (current->mm), ONLY_IF(IS_ENABLED(CONFIG_USERFAULTFD)),
	     CALLED_LOCALLY);
PRECEDED_EVENT(new_userfaultfd, 1, new_userfaultfd)

#if defined(CONFIG_USERFAULTFD) && !defined(LATR_HAVE_USERFAULTFD_CTX)
/* Before 6.9 this is private to fs/userfaultfd.c. */
struct userfaultfd_ctx {
	wait_queue_head_t fault_pending_wqh, fault_wqh, fd_wqh, event_wqh;
	seqcount_spinlock_t refile_seq;
	refcount_t refcount;
	unsigned int flags, features;
	bool released;
	atomic_t mmap_changing;
	struct mm_struct *mm;
};
#endif

#ifdef CONFIG_USERFAULTFD
LATR_LAYOUT(userfaultfd_ctx, LATR_MEMBER(userfaultfd_ctx, struct mm_struct *, mm));
#define USERFAULTFD_LAYOUT	(&latr_layout_userfaultfd_ctx)
#define served_by(file)		(((struct userfaultfd_ctx *)(file)->private_data)->mm)
#else
#define USERFAULTFD_LAYOUT	NULL
#define served_by(file)		NULL
#endif

LEADING(userfaultfd_ioctl, struct file *file, unsigned int command);
HOOK_PRECEDE(userfaultfd_ioctl, userfaultfd_ioctl, true, (served_by(arg(file))), READS(USERFAULTFD_LAYOUT),
	     ONLY_IF(IS_ENABLED(CONFIG_USERFAULTFD)));
PRECEDED_EVENT(userfaultfd_ioctl, 1, userfaultfd_ioctl)

LEADING(do_set_mempolicy, unsigned short mode);
LEADING(do_mbind, unsigned long start, unsigned long length, unsigned short mode);
HOOK_PRECEDE(do_set_mempolicy, memory_policy, arg(mode) != MPOL_DEFAULT, (current->mm),
	     ONLY_IF(IS_ENABLED(CONFIG_NUMA)));
HOOK_PRECEDE(do_mbind, memory_policy, arg(mode) != MPOL_DEFAULT, (current->mm), ONLY_IF(IS_ENABLED(CONFIG_NUMA)));
PRECEDED_EVENT(memory_policy, 1, do_set_mempolicy, do_mbind)

LEADING(mm_take_all_locks, struct mm_struct *mm);
HOOK_PRECEDE(mm_take_all_locks, new_notifier, true, (arg(mm)));
PRECEDED_EVENT(new_notifier, 1, mm_take_all_locks)

/* Whatever changes the cgroup or the nodes of a task's next page */

PROTOTYPE(cgroup_attach_task, int, struct cgroup *cgroup, struct task_struct *task, bool with_threads);
HOOK_WRAP(cgroup_attach_task, cgroup_move, true, (arg(task)),
	  original(cgroup_attach_task)(arg(cgroup), arg(task), arg(with_threads)),
	  ONLY_IF(IS_ENABLED(CONFIG_CGROUPS)), CALLED_LOCALLY);
WRAPPED_EVENT(cgroup_move, 1, cgroup_attach_task)

PROTOTYPE(cgroup_post_fork, void, struct task_struct *child, struct kernel_clone_args *how);
HOOK_WRAP(cgroup_post_fork, thread_placement,
	  (arg(how)->flags & CLONE_INTO_CGROUP) && (arg(how)->flags & CLONE_THREAD), (),
	  original(cgroup_post_fork)(arg(child), arg(how)), ONLY_IF(IS_ENABLED(CONFIG_CGROUPS)));
WRAPPED_EVENT(thread_placement, 1, cgroup_post_fork)

LEADING(mpol_rebind_mm, struct mm_struct *mm);
HOOK_PRECEDE(mpol_rebind_mm, rebinding, true, (arg(mm)), ONLY_IF(IS_ENABLED(CONFIG_NUMA)));
PRECEDED_EVENT(rebinding, 1, mpol_rebind_mm)
