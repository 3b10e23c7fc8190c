// SPDX-License-Identifier: GPL-2.0
/*
 * Release retained pages before anything can tell them from what the kernel would have had,
 * change their state, or carry them out of the release's reach.
 *
 * These hooks serve events that are over once they return. watchers.c has those that change
 * a process for good. docs/design.md goes through every interface that reads or sets the state
 * of a page, and says which hook covers it.
 */
#include "base/latr.h"

#include <linux/pagewalk.h>
#include <linux/ptrace.h>
#include <linux/sched/mm.h>

#include "compat/mm/anon.h"
#include "core/syscall.h"
#include "zeroes/pieces.h"

/* A walk is known by its callback. Other walks only count memory, and some may not sleep. */
LATR_DATA(mincore_pte_range);
LATR_DATA(mlock_pte_range);
LATR_DATA(madvise_cold_or_pageout_pte_range);
LATR_DATA(madvise_free_pte_range);
LATR_DATA_IF(clear_refs_pte_range, IS_ENABLED(CONFIG_PROC_PAGE_MONITOR));
LATR_DATA_IF(pagemap_pmd_range, IS_ENABLED(CONFIG_PROC_PAGE_MONITOR));
LATR_OPTIONAL(pagemap_scan_pmd_entry);
LATR_OPTIONAL(queue_folios_pte_range);
LATR_OPTIONAL(queue_pages_pte_range);

#define walk_is(ops, callback) \
	((ops)->pmd_entry && (unsigned long)(ops)->pmd_entry == latr_symbol(callback).address)

static bool walk_looks(const struct mm_walk_ops *ops)
{
	return ((walk_is(ops, mincore_pte_range) || walk_is(ops, pagemap_pmd_range) ||
		 walk_is(ops, pagemap_scan_pmd_entry) || walk_is(ops, queue_folios_pte_range) ||
		 walk_is(ops, queue_pages_pte_range) ||
		 walk_is(ops, madvise_cold_or_pageout_pte_range)) && latr_guard(LOOK)) ||
	       (walk_is(ops, mlock_pte_range) && latr_guard(MLOCK));
}

static bool walk_frees(const struct mm_walk_ops *ops)
{
	return walk_is(ops, madvise_free_pte_range) && latr_guard(LAZY_FREE);
}

static bool walk_tracks(const struct mm_walk_ops *ops)
{
	return walk_is(ops, clear_refs_pte_range) && latr_guard(CLEAR_REFS);
}

static bool walk_concerns_us(struct mm_struct *mm, const struct mm_walk_ops *ops)
{
	if (walk_frees(ops))
		return atomic_read(&mm->mm_users) > 1 || latr_mm_retains(mm);
	return walk_tracks(ops) || (walk_looks(ops) && latr_mm_retains(mm));
}

/*
 * Reclaim discards a lazy-free page unless its PTE is dirty, and a device that writes to a
 * pinned page dirties none. So MADV_FREE must not mark a retained page, not even one that
 * another thread retains meanwhile: hence the pause.
 */
static void begin_walk(struct mm_struct *mm, unsigned long start, unsigned long end,
		       const struct mm_walk_ops *ops)
{
	latr_pause(mm);
	if (walk_tracks(ops))
		latr_watch(mm);
	else if (!walk_frees(ops))
		latr_release_process(mm);
	else
		latr_release_range(mm, start, end);
}

static int end_walk(struct mm_struct *mm, int result)
{
	latr_resume(mm);
	latr_wrapper_done();
	return result;
}

LATR_ORIGINAL(walk_page_range);

static int release_then_walk(struct mm_struct *mm, unsigned long start, unsigned long end,
			     const struct mm_walk_ops *ops, void *private)
{
	begin_walk(mm, start, end, ops);
	return end_walk(mm, latr_original(walk_page_range)(mm, start, end, ops, private));
}

static bool walk_needs_release(struct ftrace_regs *regs)
{
	return walk_concerns_us(latr_arg(regs, walk_page_range, mm), latr_arg(regs, walk_page_range, ops));
}

LATR_WRAPPER(walk_page_range, walk_needs_release, release_then_walk);

LATR_ORIGINAL(walk_page_range_vma);

static int release_then_walk_vma(struct vm_area_struct *vma, unsigned long start,
				 unsigned long end, const struct mm_walk_ops *ops, void *private)
{
	struct mm_struct *mm = vma->vm_mm;

	begin_walk(mm, start, end, ops);
	return end_walk(mm, latr_original(walk_page_range_vma)(vma, start, end, ops, private));
}

static bool vma_walk_needs_release(struct ftrace_regs *regs)
{
	return walk_concerns_us(latr_arg(regs, walk_page_range_vma, vma)->vm_mm,
				latr_arg(regs, walk_page_range_vma, ops));
}

/* A kernel that lacks this function has all its walks in the other. */
LATR_WRAPPER(walk_page_range_vma, vma_walk_needs_release, release_then_walk_vma, .optional = true);

/* fork() has this VMA locked against a new claim. */
static void before_fork(const struct latr_args_copy_page_range *args)
{
	latr_release_process(args->parent->vm_mm);
}

static bool fork_needs_release(struct ftrace_regs *regs)
{
	return latr_mm_retains(latr_arg(regs, copy_page_range, parent)->vm_mm) && latr_guard(FORK);
}

LATR_PRELUDE(copy_page_range, fork_needs_release, before_fork);

/* So has mremap(). A chunk names its pages by address. */
static void before_move(const void *args)
{
	latr_release_process(current->mm);
}

static bool move_needs_release(struct ftrace_regs *regs)
{
	return latr_mm_retains(current->mm) && latr_guard(MOVE);
}

LATR_PRELUDE(move_page_tables_body, move_needs_release, before_move, .optional = true);
LATR_PRELUDE(move_page_tables, move_needs_release, before_move,
	     .unless = &latr_hook(move_page_tables_body));

LATR_IMPORT(ptrace_may_access, bool, struct task_struct *, unsigned int);

/* move_pages() says which pages are missing, and where the others are. */
static void before_move_pages(const struct latr_args_kernel_move_pages *args)
{
	struct task_struct *task = latr_task_named(args->pid);
	struct mm_struct *mm = task ? get_task_mm(task) : NULL;

	/* The kernel has yet to check that the caller may look at this process. */
	if (mm && latr_mm_retains(mm) && latr_call(ptrace_may_access)(task, PTRACE_MODE_READ_REALCREDS))
		latr_release_process(mm);
	if (mm)
		mmput(mm);
	if (task)
		put_task_struct(task);
}

static bool move_pages_needs_release(struct ftrace_regs *regs)
{
	return (latr_arg(regs, kernel_move_pages, pid) || latr_mm_retains(current->mm)) &&
	       latr_guard(LOOK);
}

LATR_PRELUDE(kernel_move_pages, move_pages_needs_release, before_move_pages,
	     .optional = !LATR_MOVES_PAGES);

/* A page that the program has asked for must not vanish in a later release. */
static void before_populating(const struct latr_args_populate_vma_page_range *args)
{
	latr_release_range(args->vma->vm_mm, args->start, args->end);
}

static bool populating_needs_release(struct ftrace_regs *regs)
{
	return latr_may_retain_in(latr_arg(regs, populate_vma_page_range, vma)->vm_mm,
				  latr_arg(regs, populate_vma_page_range, start),
				  latr_arg(regs, populate_vma_page_range, end)) && latr_guard(POPULATE);
}

LATR_PRELUDE(populate_vma_page_range, populating_needs_release, before_populating);

/* The same for MADV_POPULATE_READ and MADV_POPULATE_WRITE, which a process gives only itself. */
#define HOOK_FAULTING_IN(id, ...) \
	static void before_##id(const struct latr_args_##id *args) \
	{ \
		latr_release_range(current->mm, args->start, args->end); \
	} \
	static bool id##_needs_release(struct ftrace_regs *regs) \
	{ \
		return latr_may_retain_in(current->mm, latr_arg(regs, id, start), \
					  latr_arg(regs, id, end)) && latr_guard(POPULATE); \
	} \
	LATR_PRELUDE(id, id##_needs_release, before_##id, __VA_ARGS__)

HOOK_FAULTING_IN(faultin_page_range, .optional = true);
HOOK_FAULTING_IN(faultin_vma_page_range, .unless = &latr_hook(faultin_page_range));

/*
 * The collapse counts the missing pages again, and gives up if there are too many.
 * khugepaged is no user of the address space, and may hold the lock that its exit takes.
 */
static void before_collapse(const struct latr_args_collapse_huge_page *args)
{
	if (mmget_not_zero(args->mm)) {
		latr_release_range(args->mm, args->address, args->address + PMD_SIZE);
		mmput_async(args->mm);
	}
}

static bool collapse_needs_release(struct ftrace_regs *regs)
{
	unsigned long start = latr_arg(regs, collapse_huge_page, address);

	return latr_range_may_be_retained(start, start + PMD_SIZE);
}

/* Without this hook, khugepaged only collapses what it would by default. */
LATR_PRELUDE(collapse_huge_page, collapse_needs_release, before_collapse, .optional = true);

/* A core file has a hole for a missing page or the zero page, and RLIMIT_CORE counts only the rest. */
static void before_dump(const struct latr_args_dump_user_range *args)
{
	latr_release_process(current->mm);
}

static bool dump_needs_release(struct ftrace_regs *regs)
{
	return latr_mm_retains(current->mm) && latr_guard(CORE_DUMP);
}

LATR_PRELUDE(dump_user_range, dump_needs_release, before_dump, .optional = !IS_ENABLED(CONFIG_ELF_CORE));

LATR_ORIGINAL(enter_swap);

/*
 * A release cannot see into swap, so a retained page that went there would stay for good.
 * Reclaim keeps a page for which swap has no place, and the release soon frees it.
 */
static latr_swap_result keep_out_of_swap(struct folio *folio, latr_word gfp)
{
	latr_swap_result result = LATR_SWAP_REFUSED;

	if (!latr_page_is_zero(&folio->page) || !latr_folio_is_retained(folio))
		result = latr_original(enter_swap)(folio, gfp);
	latr_wrapper_done();
	return result;
}

static bool swap_may_meet_one(struct ftrace_regs *regs)
{
	struct folio *folio = latr_arg(regs, enter_swap, folio);

	return folio_test_anon(folio) && !folio_test_large(folio) &&
	       latr_index_may_be_retained(folio->index) && latr_guard(NO_SWAP);
}

LATR_WRAPPER(enter_swap, swap_may_meet_one, keep_out_of_swap, .optional = !IS_ENABLED(CONFIG_SWAP));

struct latr_symbol *const latr_release_first_symbols[] = {
	&latr_hook(copy_page_range),
	&latr_hook(walk_page_range),
	&latr_hook(walk_page_range_vma),
	&latr_hook(enter_swap),
	&latr_hook(populate_vma_page_range),
	&latr_hook(move_page_tables_body),
	&latr_hook(move_page_tables),
	&latr_hook(faultin_page_range),
	&latr_hook(faultin_vma_page_range),
	&latr_hook(kernel_move_pages),
	&latr_hook(collapse_huge_page),
	&latr_hook(dump_user_range),
	&latr_symbol(ptrace_may_access),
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
