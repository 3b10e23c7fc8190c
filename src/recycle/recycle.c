// SPDX-License-Identifier: GPL-2.0
/*
 * The recycle feature: the munmap() of a read-only file mapping that was made with
 * MAP_FPR disturbs no other CPU, not even by a sweep.
 *
 * To recycle an unmap is to withhold its flush from all other CPUs for as long as latr can
 * hold its pages. Those are pages of a file's cache, so holding them costs little, and the
 * next mapping of that file uses the same ones.
 *
 * This file says which mappings qualify, as a client of the unmap mechanism.
 * recycle_flush.c withholds their flush, and their pages wait in recycle_bin.c.
 */
#include "base/latr.h"

#include <linux/magic.h>

#include "compat/tlb/local_flush.h"
#include "core/policy.h"
#include "core/state_ring.h"
#include "core/syscall.h"
#include "recycle/recycle.h"

/* As in tools/fpr/fpr.h. Programs have it compiled in, so it never changes. */
#define MAP_FPR 0x1000000

/* Marks a VMA that was mapped with it. */
#define VM_RECYCLE LATR_VM_SPARE

LATR_FEATURE(recycle);
LATR_COUNTER(recycle_declined);

/* The kernel drops flags that it does not know, so look at the system call itself. */
static bool called_with_map_fpr(void)
{
	struct pt_regs *regs = task_pt_regs(current);

	return latr_in_syscall(mmap) && ((in_ia32_syscall() ? regs->si : regs->r10) & MAP_FPR);
}

static unsigned long flags_for(const struct file *file)
{
	bool asked = called_with_map_fpr() || !latr_guard(RECYCLE_OPT_IN);

	return asked && S_ISREG(file_inode(file)->i_mode) ? VM_RECYCLE : 0;
}

/*
 * A bin keeps pages for as long as nobody needs them, so it takes only what the
 * page cache would keep too: no private copies, and no tmpfs, whose pages are
 * memory that a program has allocated and may want to seal.
 */
static bool recyclable(const struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_RECYCLE) || !vma->vm_file)
		return false;
	return (!(vma->vm_flags & VM_WRITE) && !vma->anon_vma &&
		vma->vm_file->f_mapping->host->i_sb->s_magic != TMPFS_MAGIC) ||
	       !latr_guard(RECYCLE_KIND);
}

static bool all_recyclable(const struct latr_unmap *unmap)
{
	struct vm_area_struct *vma;

	if (latr_unmap_is_of_one_vma(unmap))
		return recyclable(unmap->first);
	latr_for_each_unmapped(vma, unmap)
		if (!recyclable(vma))
			return false;
	return true;
}

static bool accepts(struct mm_struct *mm, const struct latr_unmap *unmap)
{
	if (!(unmap->first->vm_flags & VM_RECYCLE) || !latr_policy_admits(&latr_recycle_feature, mm))
		return false;
	if (all_recyclable(unmap))
		return true;
	latr_counter_add(&latr_recycle_declined, 1);
	return false;
}

/* What a bin needs shows only as it takes the pages, since it may have them already. */
static enum latr_stat make_room(struct latr_unmaps *unmaps)
{
	if (unmaps->mark.cost.bytes > latr_account_limit(LATR_UNMAPPED_PAGES) && latr_guard(ACCOUNT))
		return LATR_FALLBACK_TOO_LARGE;
	latr_ring_make_room(0);
	return latr_share_get(unmaps->share.mm, &latr_recycling_kind) ? LATR_GO_AHEAD :
								      LATR_FALLBACK_NO_MEMORY;
}

static struct latr_unmap_client client = {
	.accepts = accepts,
	.flags_for = flags_for,
	.make_room = make_room,
	.take_flush = latr_recycle_refuse_flush,
	.finish = latr_bin_add,
};

static int start_recycle(void)
{
	int error = latr_recyclers_watch();

	if (!error)
		latr_unmap_client_add(&client);
	return error;
}

static void stop_recycle(void)
{
	latr_unmap_client_remove(&client);
	latr_bins_drain(&(struct latr_drain){ LATR_EVERYBODY });
	latr_recyclers_unwatch();
}

struct latr_feature latr_recycle_feature = {
	.name = "recycle",
	.opt_in = true,
	.part = {
		.needs = LATR_NEEDS(&latr_unmap_part),
		.hooks = LATR_TABLES(latr_recycle_flush_symbols, latr_local_flush_symbols),
		.counters = LATR_COUNTERS(&latr_recycle_deferred, &latr_recycle_reused,
					  &latr_recycle_declined),
		.share = &latr_recycling_kind,
		.init = latr_bins_init,
		.exit = latr_bins_exit,
		.start = start_recycle,
		.stop = stop_recycle,
		.holds = latr_bins_hold,
		.drain = latr_bins_drain,
		.show = latr_bin_show,
	},
};
