/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The prototype of every kernel function that latr hooks.
 *
 * Most of them are private to mm/, so no installed header declares them. A hook
 * reads an argument by the name that it has here, with latr_arg(), and so needs
 * to know neither its position nor the kernel's version. At load, each prototype is
 * compared with the kernel's BTF.
 */
#ifndef LATR_COMPAT_PROTOTYPES_H
#define LATR_COMPAT_PROTOTYPES_H

#include <linux/compat.h>
#include <linux/ftrace.h>
#include <linux/migrate_mode.h>
#include <linux/rmap.h>

#include "compat/compat.h"
#include "compat/hooks/shape.h"

struct flush_tlb_info;
struct kernel_clone_args;
struct kernfs_open_file;
struct mm_walk;
struct mm_walk_ops;
struct oom_control;
struct vm_unmapped_area_info;
struct writeback_control;

/* One word for each parameter, so that a field's offset gives its position. */
#define LATR_WORD(param)	param __aligned(8);

#define LATR_DESCRIBE(id, function, result, ...) \
	static const char latr_name_##id[] __maybe_unused = function; \
	static const struct latr_prototype latr_prototype_##id __maybe_unused = { \
		result, LATR_PARAMS(LATR_NAMED, __VA_ARGS__) \
	}; \
	struct latr_args_##id { LATR_EACH(LATR_WORD, __VA_ARGS__) }

/* For an observer or a prelude: the first parameters of a function, as far as we read them. */
#define LATR_LEADING_AS(id, function, ...)	LATR_DESCRIBE(id, function, {}, __VA_ARGS__)

/* For a wrapper: all of them, and the result. */
#define LATR_PROTOTYPE_AS(id, function, result, ...) \
	LATR_DESCRIBE(id, function, LATR_TYPE(result), __VA_ARGS__); \
	typedef typeof(result) latr_type_##id(__VA_ARGS__)

#define LATR_LEADING(id, ...)		LATR_LEADING_AS(id, #id, __VA_ARGS__)
#define LATR_PROTOTYPE(id, ...)		LATR_PROTOTYPE_AS(id, #id, __VA_ARGS__)

#ifdef ftrace_regs_set_instruction_pointer
#define latr_arg_at(regs, n)	ftrace_regs_get_argument(regs, n)
#define latr_set_ip(regs, ip)	ftrace_regs_set_instruction_pointer(regs, ip)
#else
#define latr_arg_at(fregs, n)	regs_get_kernel_argument(&(fregs)->regs, n)
#define latr_set_ip(regs, ip)	ftrace_instruction_pointer_set(regs, ip)
#endif

#ifdef LATR_HAVE_OPS_FUNC_ADDRESS
#define latr_tell_ops(ops, address, command)	(ops)->ops_func(ops, address, command)
#else
#define latr_tell_ops(ops, address, command)	(ops)->ops_func(ops, command)
#endif

/* The argument @name on entry to the function @id. The union drops a register's unused bits. */
#define latr_arg(regs, id, name) ({ \
	union { \
		unsigned long word; \
		typeof_member(struct latr_args_##id, name) value; \
	} __arg = { latr_arg_at(regs, offsetof(struct latr_args_##id, name) / 8) }; \
	__arg.value; \
})

/* Flushes and sweeps */

LATR_PROTOTYPE(native_flush_tlb_multi, void, const struct cpumask *cpus,
	       const struct flush_tlb_info *info);
LATR_PROTOTYPE(flush_tlb_mm_range, void, struct mm_struct *mm, unsigned long start,
	       unsigned long end, unsigned int stride_shift, bool frees_tables);
#ifdef LATR_HAVE_SCHED_TICK
LATR_LEADING_AS(tick, "sched_tick", latr_word none);
#else
LATR_LEADING_AS(tick, "scheduler_tick", latr_word none);
#endif

/* Unmapping. compat/hooks/unmap.h has unmap_vmas(). */

LATR_PROTOTYPE(tlb_finish_mmu, void, struct mmu_gather *tlb);
LATR_PROTOTYPE(___pte_free_tlb, void, struct mmu_gather *tlb, struct page *table);
LATR_PROTOTYPE(unlink_anon_vmas, void, struct vm_area_struct *vma);
LATR_LEADING(exit_mmap, struct mm_struct *mm);
LATR_LEADING_AS(membarrier, "__x64_sys_membarrier", const struct pt_regs *call);
LATR_LEADING_AS(membarrier_ia32, "__ia32_sys_membarrier", const struct pt_regs *call);

/* The first argument of that system call, in either ABI. */
static inline int latr_barrier_command(const struct pt_regs *call)
{
	return in_ia32_syscall() ? call->bx : call->di;
}

/* Whatever creates or grows a VMA */

LATR_PROTOTYPE(vm_unmapped_area, unsigned long, struct vm_unmapped_area_info *info);
LATR_PROTOTYPE(mmap_region, unsigned long, struct file *file, unsigned long start,
	       unsigned long length, unsigned long flags, unsigned long offset,
	       struct list_head *events);
LATR_LEADING(do_brk_flags, void *place, struct vm_area_struct *vma, unsigned long start,
	     unsigned long length);
LATR_LEADING(copy_vma, struct vm_area_struct **vma, unsigned long start, unsigned long length);
LATR_LEADING(expand_downwards, struct vm_area_struct *vma, unsigned long address);
LATR_LEADING(insert_vm_struct, struct mm_struct *mm, struct vm_area_struct *vma);
LATR_PROTOTYPE(do_prlimit, int, struct task_struct *task, unsigned int resource,
	       struct rlimit *new, struct rlimit *old);
LATR_PROTOTYPE_AS(prlimit, "__x64_sys_prlimit64", long, const struct pt_regs *call);
LATR_PROTOTYPE_AS(prlimit_ia32, "__ia32_sys_prlimit64", long, const struct pt_regs *call);

struct latr_limit_change {
	pid_t pid;
	unsigned int resource;
	bool sets;
};

/* The arguments of that system call, in either ABI. */
static inline struct latr_limit_change latr_limit_change(const struct pt_regs *call)
{
	if (in_ia32_syscall())
		return (struct latr_limit_change){ call->bx, call->cx, (u32)call->dx };
	return (struct latr_limit_change){ call->di, call->si, call->dx };
}

/* mmap_region() takes its flags in one register. */
#ifdef NUM_VMA_FLAG_BITS
static_assert(NUM_VMA_FLAG_BITS == BITS_PER_LONG);
#endif

/* What mremap() calls before it grows a mapping in place, and the addresses that it gains. */
#if LATR_SINCE(6, 7)
LATR_LEADING_AS(mremap_grow, "vma_merge_extend", void *place, struct vm_area_struct *vma,
		unsigned long delta);

static inline void latr_mremap_growth(struct ftrace_regs *regs,
				      unsigned long *start, unsigned long *end)
{
	*start = latr_arg(regs, mremap_grow, vma)->vm_end;
	*end = *start + latr_arg(regs, mremap_grow, delta);
}
#else
LATR_LEADING_AS(mremap_grow, "vma_to_resize", unsigned long address, unsigned long old_length,
		unsigned long new_length);

static inline void latr_mremap_growth(struct ftrace_regs *regs,
				      unsigned long *start, unsigned long *end)
{
	*start = latr_arg(regs, mremap_grow, address) + latr_arg(regs, mremap_grow, old_length);
	*end = latr_arg(regs, mremap_grow, address) + latr_arg(regs, mremap_grow, new_length);
}
#endif

/* Reclaim. Later kernels have added the last parameter of the first. Earlier ones ignore it. */

LATR_PROTOTYPE(shrink_folio_list, unsigned int, struct list_head *batch, struct pglist_data *node,
	       void *scan_control, void *statistics, bool ignore_references, latr_word memcg);
LATR_PROTOTYPE(mem_cgroup_write, ssize_t, struct kernfs_open_file *file, char *text, size_t length,
	       loff_t offset);
LATR_PROTOTYPE(out_of_memory, bool, struct oom_control *control);
LATR_PROTOTYPE(try_to_unmap, void, struct folio *folio, enum ttu_flags flags);

/* Reclaim asks this for a folio's place in swap. LATR_SWAP_REFUSED says that there is none. */
#ifdef LATR_HAVE_SWAP_ENTRY_ALLOC
#define latr_swap_result	unsigned long
#define LATR_SWAP_REFUSED	0UL
#else
#define latr_swap_result	int
#define LATR_SWAP_REFUSED	(-ENOMEM)
#endif
LATR_PROTOTYPE_AS(enter_swap, "folio_alloc_swap", latr_swap_result, struct folio *folio, latr_word gfp);

/* Whatever moves, splits or merges pages */

LATR_PROTOTYPE(migrate_pages, int, struct list_head *folios, void *allocate, void *release,
	       unsigned long private, enum migrate_mode mode, int reason, unsigned int *moved);
LATR_LEADING(start_isolate_page_range, unsigned long start_pfn, unsigned long end_pfn);
LATR_LEADING(test_pages_isolated, unsigned long start_pfn, unsigned long end_pfn);
LATR_LEADING(soft_offline_page, unsigned long pfn);
LATR_LEADING(memory_failure, unsigned long pfn);
LATR_LEADING(madvise_collapse, struct vm_area_struct *vma);
LATR_LEADING(collapse_huge_page, struct mm_struct *mm, unsigned long address);
LATR_PROTOTYPE(try_to_merge_one_page, int, struct vm_area_struct *vma, struct page *page,
	       struct page *shared);
LATR_PROTOTYPE(change_prot_numa, unsigned long, struct vm_area_struct *vma, unsigned long start,
	       unsigned long end);

/* Files */

LATR_PROTOTYPE(memfd_fcntl, long, struct file *file, unsigned int command, latr_word seals);
LATR_LEADING(invalidate_mapping_pages, struct address_space *mapping);
LATR_LEADING_AS(advise_cold, "madvise_cold_or_pageout_pte_range", pmd_t *pmd, unsigned long start,
		unsigned long end, struct mm_walk *walk);
LATR_LEADING(truncate_inode_partial_folio, struct folio *folio);
LATR_PROTOTYPE(truncate_inode_pages_range, void, struct address_space *mapping, loff_t start,
	       loff_t end);
LATR_PROTOTYPE(invalidate_inode_pages2_range, int, struct address_space *mapping, pgoff_t first,
	       pgoff_t last);
LATR_PROTOTYPE(do_writepages, int, struct address_space *mapping, struct writeback_control *control);
LATR_LEADING(folio_mkclean, struct folio *folio);

/* Faults. compat/hooks/first_read.h has the one on fresh memory. */

LATR_LEADING(do_huge_pmd_anonymous_page, struct vm_fault *fault);
LATR_LEADING(do_wp_page, struct vm_fault *fault);

/* Advice, and whatever can tell a page of zeroes from a missing one */

LATR_PROTOTYPE(do_madvise, int, struct mm_struct *mm, unsigned long start, size_t length,
	       int advice);
LATR_PROTOTYPE_AS(madvise, "__x64_sys_madvise", long, const struct pt_regs *call);
LATR_PROTOTYPE_AS(madvise_ia32, "__ia32_sys_madvise", long, const struct pt_regs *call);

struct latr_advice {
	unsigned long start;
	size_t length;
	int advice;
};

/* The arguments of that system call, in either ABI. */
static inline struct latr_advice latr_advice(const struct pt_regs *call)
{
	if (in_ia32_syscall())
		return (struct latr_advice){ (u32)call->bx, (u32)call->cx, call->dx };
	return (struct latr_advice){ call->di, call->si, call->dx };
}

LATR_PROTOTYPE(__x64_sys_process_madvise, long, const struct pt_regs *call);

struct latr_vector_advice {
	int pidfd;
	const struct iovec __user *vector;
	size_t nr;
	int advice;
	unsigned int flags;
};

/* The arguments of that system call. */
static inline struct latr_vector_advice latr_vector_advice(const struct pt_regs *call)
{
	return (struct latr_vector_advice){
		call->di, (void __user *)call->si, call->dx, call->r10, call->r8
	};
}

LATR_PROTOTYPE(walk_page_range, int, struct mm_struct *mm, unsigned long start, unsigned long end,
	       const struct mm_walk_ops *ops, void *private);
LATR_PROTOTYPE(walk_page_range_vma, int, struct vm_area_struct *vma, unsigned long start,
	       unsigned long end, const struct mm_walk_ops *ops, void *private);
LATR_LEADING(copy_page_range, struct vm_area_struct *child, struct vm_area_struct *parent);
/* A compiler may inline this one's first test, and name the rest apart. We read no argument. */
LATR_LEADING(move_page_tables, latr_word unused);
LATR_LEADING_AS(move_page_tables_body, "move_page_tables.part.0", latr_word unused);
LATR_LEADING(kernel_move_pages, pid_t pid);
LATR_LEADING(populate_vma_page_range, struct vm_area_struct *vma, unsigned long start,
	     unsigned long end);
/* One function under two names. Updates within a series have renamed it, and no header tells. */
LATR_LEADING(faultin_page_range, void *place, unsigned long start, unsigned long end);
LATR_LEADING(faultin_vma_page_range, void *place, unsigned long start, unsigned long end);
LATR_PROTOTYPE(get_user_pages_fast, int, unsigned long start, int pages, unsigned int flags,
	       struct page **taken);
LATR_PROTOTYPE(pin_user_pages_fast, int, unsigned long start, int pages, unsigned int flags,
	       struct page **taken);
LATR_LEADING(pin_user_pages, unsigned long start, unsigned long pages, unsigned int flags);
LATR_LEADING(pin_user_pages_remote, struct mm_struct *mm, unsigned long start, unsigned long pages,
	     unsigned int flags);
LATR_LEADING(mm_take_all_locks, struct mm_struct *mm);
LATR_LEADING(new_userfaultfd, int flags);
LATR_LEADING(userfaultfd_ioctl, struct file *file, unsigned int command);
LATR_LEADING(do_set_mempolicy, unsigned short mode);
LATR_LEADING(do_mbind, unsigned long start, unsigned long length, unsigned short mode);
LATR_LEADING(dump_user_range, void *dump);

/* Whatever changes the cgroup or the nodes of a task's next page */

LATR_PROTOTYPE(cgroup_attach_task, int, struct cgroup *cgroup, struct task_struct *task,
	       bool with_threads);
LATR_PROTOTYPE(cgroup_post_fork, void, struct task_struct *child, struct kernel_clone_args *how);
LATR_LEADING(mpol_rebind_mm, struct mm_struct *mm);

#endif /* LATR_COMPAT_PROTOTYPES_H */
