// SPDX-License-Identifier: GPL-2.0
/*
 * The recycle feature: the munmap() of a read-only file mapping that was made
 * with MAP_FPR disturbs no other CPU, not even by a sweep.
 *
 * This file says which mappings those are. Their unmaps go through the hooks
 * of lazy_free.c, recycle_flush.c withholds their flush, and their pages wait
 * in recycle_bin.c.
 */
#include "base/latr.h"

#include <linux/magic.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "compat/tlb/local_flush.h"
#include "compat/mm/unmap.h"
#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "lazy_free.h"
#include "recycle/recycle.h"
#include "recycle/recycle_bin.h"
#include "recycle/recycle_flush.h"
#include "base/stats.h"

/* As in tools/fpr/fpr.h. Programs have it compiled in, so it never changes. */
#define MAP_FPR 0x1000000

/* The 32-bit ABI's number for mmap2(), which no installed kernel header has. */
#define IA32_MMAP2 192

bool latr_recycling;

/* The kernel drops flags that it does not know, so look at the system call itself. */
bool latr_called_with_map_fpr(void)
{
	struct pt_regs *regs = task_pt_regs(current);
	int nr = syscall_get_nr(current, regs);

	if (in_ia32_syscall())
		return nr == IA32_MMAP2 && (regs->si & MAP_FPR);
	return (nr & ~__X32_SYSCALL_BIT) == __NR_mmap && (regs->r10 & MAP_FPR);
}

/*
 * A bin keeps pages for as long as nobody needs them, so it takes only what the
 * page cache would keep too: no private copies, and no tmpfs, whose pages are
 * memory that a program has allocated and may want to seal.
 */
static bool recyclable(const struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & LATR_VM_RECYCLE) || !vma->vm_file)
		return false;
	return (!(vma->vm_flags & VM_WRITE) && !vma->anon_vma &&
		vma->vm_file->f_mapping->host->i_sb->s_magic != TMPFS_MAGIC) ||
	       !latr_guard(RECYCLE_KIND);
}

static bool all_recyclable(const struct latr_unmap *unmap)
{
	struct vm_area_struct *vma;
	unsigned long index = 0;

	if (unmap->first->vm_end >= unmap->end)
		return recyclable(unmap->first);
	mt_for_each(unmap->vmas, vma, index, ULONG_MAX)
		if (!recyclable(vma))
			return false;
	return true;
}

/* What recycling asks of a munmap(), beyond what every deferred one must meet. */
bool latr_recycle_accepts(const struct latr_unmap *unmap)
{
	bool accepted = all_recyclable(unmap);

	if (!accepted)
		latr_count(LATR_RECYCLE_DECLINED);
	return accepted;
}

#ifdef CONFIG_MEMORY_FAILURE
LATR_ORIGINAL(memory_failure, int, unsigned long, int);

/* Recovery from a hardware error splits a large folio before anything else would drain. */
static int empty_then_recover(unsigned long pfn, int flags)
{
	int result;

	latr_pause_holding();
	result = latr_original(memory_failure)(pfn, flags);
	latr_resume_holding();
	latr_wrapper_done();
	return result;
}

static bool always(struct ftrace_regs *regs)
{
	return true;
}

LATR_WRAPPER(memory_failure, always, empty_then_recover);
#endif

static int start_recycle(void)
{
	int error = latr_recyclers_watch();

	if (error)
		return error;
	error = latr_start_marking(&latr_recycling);
	if (error)
		latr_recyclers_unwatch();
	return error;
}

/* The backstops must outlive the last page in a bin. */
static void stop_recycle(void)
{
	latr_stop_marking(&latr_recycling, NULL);
	latr_bins_drain(true);
	latr_recyclers_unwatch();
}

static bool shed_bins(bool wait)
{
	return latr_bins_drain(wait);
}

static struct latr_symbol *const recycle_symbols[] = {
#ifdef CONFIG_MEMORY_FAILURE
	&latr_hook(memory_failure),
#endif
	NULL
};

static struct latr_symbol *const *const recycle_tables[] = {
	recycle_symbols,
	latr_recycle_flush_symbols,
	latr_local_flush_symbols,
	NULL
};

static struct latr_hooks recycle_hooks = { recycle_tables };

struct latr_feature latr_recycle_feature = {
	.name = "recycle",
	.hooks = &recycle_hooks,
	.base = &latr_unmap_hooks,
	.bypass = latr_platform_flush_bypass,
	.start = start_recycle,
	.stop = stop_recycle,
	.shed = shed_bins,
	.opt_in = true,
};
