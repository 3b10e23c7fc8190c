// SPDX-License-Identifier: GPL-2.0
/*
 * The recycle feature: the munmap() of a read-only file mapping that was made with
 * MAP_FPR disturbs no other CPU, not even by a sweep.
 *
 * To recycle an unmap is to withhold its flush from all other CPUs for as long as latr can
 * hold its pages. Those are pages of a file's cache, so holding them costs little, and the
 * next mapping of that file uses the same ones.
 *
 * Not even the mm's generation rises. If it did, another thread would lose its
 * TLB each time that it came back from a kernel thread or from another process.
 * So any CPU that has ever run the mm may keep the translations, and the unmap
 * takes as its own the first generation that is yet to come. The kernel may
 * spend that on the flush of some other range, which proves nothing. Only these
 * two prove a generation, and both make every CPU flush all of the mm:
 *
 *  - emptying a bin, which raises the generation itself;
 *  - a state of the munmap feature, whose flush we widen for that.
 *
 * The pages wait in recycle_bin.c.
 */
#include "base/latr.h"

#include <linux/magic.h>

#include "compat/compat.h"
#include "compat/tlb.h"
#include "features/recycle/recycle.h"
#include "hooks/syscall.h"

/* As in tools/fpr/fpr.h. Programs have it compiled in, so it never changes. */
#define MAP_FPR 0x1000000

/* Marks a VMA that was mapped with it. */
#define VM_RECYCLE LATR_VM_SPARE

LATR_FEATURE(recycle);

/* The kernel drops flags that it does not know, so look at the system call itself. */
static bool mmap_asks_for_it(const struct latr_new_range *vma)
{
	return vma->file && ((latr_mmap_flags() & MAP_FPR) || !latr_guard(RECYCLE_OPT_IN)) &&
	       S_ISREG(file_inode(vma->file)->i_mode);
}

static unsigned long map_recyclable(struct latr_new_range *vma)
{
	vma->flags |= VM_RECYCLE;
	return latr_proceed(mmap, vma);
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

static bool claim_unmap(const struct latr_unmap *unmap)
{
	struct latr_unmaps *unmaps = unmap->first->vm_flags & VM_RECYCLE ? latr_unmaps_unclaimed() : NULL;

	if (!unmaps || !latr_policy_admits(&latr_recycle_feature, current->mm))
		return false;
	if (all_recyclable(unmap) && !mm_has_notifiers(current->mm))
		latr_mark_claim(unmaps, &latr_recycle_feature, unmap);
	else
		latr_count(LATR_RECYCLE_DECLINED);
	return false;
}

static bool is_ours(const struct latr_unmaps *unmaps)
{
	return unmaps->mark.feature == &latr_recycle_feature;
}

/* The generation of the process's last recycled unmap, unless that is proven; else 0. */
static u64 unproven(struct latr_unmaps *unmaps)
{
	const struct latr_recycling *recycling = latr_recycling_of(unmaps->share.record);

	return recycling && recycling->withheld > latr_quarantine_proven(&unmaps->quarantine) ?
	       recycling->withheld : 0;
}

static bool gather_concerns_us(const struct latr_on_gather *call)
{
	struct latr_unmaps *unmaps = latr_unmaps_marked();

	if (!unmaps || unmaps->mark.gather != call->gather)
		return false;
	return is_ours(unmaps) ||
	       (unmaps->mark.fallback == LATR_GO_AHEAD && unproven(unmaps) && latr_guard(RECYCLE_PROOF));
}

/*
 * Another feature's state will prove the quarantine up to its generation, and so our unmaps too.
 * A flush of its own range would miss those, so it must be one of every address.
 */
static void widen_flush(struct latr_unmaps *unmaps, struct latr_on_gather *call)
{
	const struct latr_mark *mark = &unmaps->mark;
	u64 generation = unproven(unmaps);

	latr_gather_flush_all(call->gather);
	latr_proceed(last_flush, call);
	/* It was taken and had no target. Every other CPU flushes before it runs the mm. */
	if (!mark->armed && mark->fallback == LATR_GO_AHEAD && !mark->generation)
		latr_quarantine_prove(&unmaps->quarantine, generation);
}

/* What a bin needs shows only as it takes the pages, since it may have them already. */
static enum latr_fallback make_room(struct latr_unmaps *unmaps)
{
	if (unmaps->mark.cost.bytes > latr_account_limit(LATR_UNMAPPED_PAGES) && latr_guard(ACCOUNT))
		return LATR_FALLBACK_TOO_LARGE;
	latr_ring_make_room(0);
	latr_budget_evict(unmaps->mark.cost.bytes);
	latr_ring_tidy();
	return latr_share_get(unmaps->share.mm, &latr_recycling_kind) ? LATR_GO_AHEAD :
								      LATR_FALLBACK_NO_MEMORY;
}

static void finish_unmap(struct latr_on_gather *call)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);

	if (!is_ours(unmaps)) {
		widen_flush(unmaps, call);
		return;
	}
	latr_mark_arm(unmaps, latr_mark_weigh(unmaps) ?: make_room(unmaps));
	latr_proceed(last_flush, call);
	latr_mark_settle(unmaps);
	if (unmaps->mark.generation)
		latr_bin_add(unmaps);
	latr_mark_end(unmaps);
}

static struct latr_recycler *slot_of(struct latr_recycling *recycling, const struct task_struct *task)
{
	return &recycling->threads[(unsigned int)task->pid % LATR_RECYCLER_SLOTS];
}

static u64 owner_here(const struct task_struct *task)
{
	return (u64)task->pid << 32 | smp_processor_id();
}

/* Make the slot's generation cover all that its threads have recycled so far. */
static void settle(struct latr_recycling *recycling, struct latr_recycler *slot)
{
	latr_raise_to(&slot->generation, latr_tlb_raise(recycling->share.mm));
}

static void note_recycler(struct latr_recycling *recycling)
{
	struct latr_recycler *slot = slot_of(recycling, current);
	u64 owner = READ_ONCE(slot->owner);

	if (owner == owner_here(current))
		return;
	if (owner)
		settle(recycling, slot);
	/* Pairs with follow_recycler(): a thread that has lost its slot sees the generation. */
	smp_store_release(&slot->owner, owner_here(current));
}

/* Returns false if the flush must be real. */
static bool withhold(struct latr_unmaps *unmaps, const struct latr_range_flush_call *flush)
{
	struct latr_recycling *recycling = latr_recycling_of(unmaps->share.record);
	struct latr_mark *mark = &unmaps->mark;
	struct mm_struct *mm = unmaps->share.mm;

	lockdep_assert_preemption_disabled();
	/* With no other CPU to interrupt, the kernel's own flush costs nothing more. */
	mark->fallback = LATR_NOT_OURS;
	if (!latr_tlb_has_company(mm))
		return false;
	mark->fallback = LATR_FALLBACK_PAUSED;
	if (latr_is_paused_for(mark->mapping))
		return false;

	note_recycler(recycling);
	mark->generation = latr_tlb_flush_locally(mm, flush->start, flush->end, flush->stride_shift);
	mark->withheld = true;
	recycling->withheld = mark->generation;
	recycling->frees_tables = flush->frees_tables || unmaps->spare.taken;
	latr_mark_list_pages(mark, &recycling->held);
	latr_mark_take_pages(mark);
	latr_count(LATR_RECYCLE_DEFERRED);
	latr_count_for(mm, IPIS_AVOIDED, latr_policy_audience(mm, &recycling->habit).cpus);
	return true;
}

static bool flush_is_recycled(const struct latr_range_flush_call *flush)
{
	struct latr_unmaps *unmaps = in_task() ? latr_unmaps_marked() : NULL;

	return unmaps && is_ours(unmaps) && unmaps->mark.armed && unmaps->mark.fallback == LATR_GO_AHEAD &&
	       unmaps->share.mm == flush->mm;
}

static void flush_or_withhold(struct latr_range_flush_call *flush)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(flush->mm);
	bool withheld;

	unmaps->mark.armed = false;
	preempt_disable();
	withheld = withhold(unmaps, flush);
	preempt_enable();
	if (!withheld)
		latr_proceed(range_flush, flush);
}

/* We take a flush before it raises the generation. One that gets this far stays real: say why. */
static bool count_fallback(const struct latr_shootdown *shootdown)
{
	struct latr_unmaps *unmaps = in_task() ? latr_unmaps_marked() : NULL;
	struct latr_flush flush;

	if (!unmaps || !is_ours(unmaps))
		return false;
	flush = latr_tlb_describe(shootdown->info);
	if (flush.mm == unmaps->share.mm && !flush.is_own)
		latr_fall_back(unmaps->mark.fallback ?: LATR_FALLBACK_MID_UNMAP);
	return false;
}

/* At the last flush, another feature must have armed its mark before we look at that. */
static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(mmap, mmap_asks_for_it, map_recyclable),
	LATR_HANDLE(unmap, claim_unmap, NULL),
	LATR_HANDLE(last_flush, gather_concerns_us, finish_unmap, .last = true),
	LATR_HANDLE(range_flush, flush_is_recycled, flush_or_withhold),
	LATR_HANDLE(shootdown, count_fallback, NULL),
	{}
};

/*
 * A thread must fault on what it has unmapped, on whichever CPU it runs next. So when it
 * changes CPU, raise the generation, and flush there.
 */
static void follow_recycler(void *data, bool preempt, struct task_struct *prev,
			    struct task_struct *next, unsigned int prev_state)
{
	struct latr_recycling *recycling = next->mm ? latr_recycling_of(latr_mm_find(next->mm)) : NULL;
	struct latr_recycler *slot;
	u64 owner;

	if (!recycling || !latr_guard(SWITCH))
		return;
	slot = slot_of(recycling, next);
	/* Pairs with note_recycler(). */
	owner = smp_load_acquire(&slot->owner);
	if (owner >> 32 == next->pid && owner != owner_here(next)) {
		settle(recycling, slot);
		cmpxchg(&slot->owner, owner, 0);
	}
	/* The kernel catches up by itself, except between two threads of one mm. */
	if (prev->mm == next->mm && atomic64_read(&slot->generation) > latr_tlb_generation_here()) {
		latr_tlb_catch_up(smp_processor_id());
		latr_count(LATR_SWEEPS);
	}
}

static int start_recycle(void)
{
	return latr_switches_watch(follow_recycler);
}

static void stop_recycle(void)
{
	latr_marks_wait(&latr_recycle_feature);
	latr_bins_drain(&(struct latr_drain){ LATR_EVERYBODY });
	latr_switches_unwatch(follow_recycler);
}

struct latr_feature latr_recycle_feature = {
	.name = "recycle",
	.opt_in = true,
	.part = {
		.needs = LATR_NEEDS(&latr_unmap_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(latr_local_flush_symbols),
		.checks = latr_mark_checks,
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
