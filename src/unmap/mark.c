// SPDX-License-Identifier: GPL-2.0
/*
 * Recognise a munmap() whose flush may be deferred, and lead it to a client.
 *
 * By the time the kernel flushes, it no longer says what for. So we mark the call
 * earlier, in unmap_vmas(), where its VMAs are still in view. The mark claims the task's
 * flushes for a client. tlb_finish_mmu() then arms it, because only the last flush comes
 * after all pages and tables have been collected. If the client defers that one, the
 * addresses enter quarantine before the mmap lock is dropped.
 *
 * The invariant: an unmap is deferred only if a stale translation can reach nothing but
 * the pages that the client holds, and cannot write to a file. No anonymous folio among
 * them has any other use.
 */
#include "base/latr.h"

#include <linux/mmu_notifier.h>

#include "compat/hooks/unmap.h"
#include "core/scope.h"
#include "core/syscall.h"
#include "unmap/backstops.h"
#include "unmap/client.h"
#include "unmap/pieces.h"
#include "unmap/spare_table.h"

/* Steering around a ringful of such ranges moves a mapping about as far as randomisation does. */
#define LONGEST_UNMAP (4UL * SZ_4G)

static __always_inline enum latr_stat judge_vma(struct latr_mark *mark, struct vm_area_struct *vma)
{
	if ((vma->vm_flags & ~LATR_PLAIN_VM_FLAGS) && latr_guard(RECOGNISE))
		return LATR_FALLBACK_MAPPING;
	/* Writable or not, this flag says that the process can put new data into these very pages. */
	if ((vma->vm_flags & VM_SHARED) && latr_guard(SHARED_WRITE))
		return LATR_FALLBACK_SHARED_WRITE;
	if (vma_is_anonymous(vma) || !latr_guard(RECOGNISE))
		return LATR_GO_AHEAD;
	if (!vma->vm_file || !latr_maps_page_cache(vma))
		return LATR_FALLBACK_MAPPING;
	/* The drains can follow one file for each unmap. */
	if (mark->mapping && mark->mapping != vma->vm_file->f_mapping)
		return LATR_FALLBACK_MAPPING;
	mark->mapping = vma->vm_file->f_mapping;
	return LATR_GO_AHEAD;
}

static noinline enum latr_stat judge_each(struct latr_mark *mark, const struct latr_unmap *unmap)
{
	struct vm_area_struct *vma;

	latr_for_each_unmapped(vma, unmap) {
		enum latr_stat fallback = judge_vma(mark, vma);

		if (fallback != LATR_GO_AHEAD)
			return fallback;
	}
	return LATR_GO_AHEAD;
}

static __always_inline enum latr_stat judge(struct latr_unmaps *unmaps, const struct latr_unmap *unmap)
{
	/* Devices and virtual machines have TLBs that our flushes do not reach. */
	if (mm_has_notifiers(unmaps->share.mm) && latr_guard(NOTIFIER))
		return LATR_FALLBACK_NOTIFIER;
	if (unmap->end - unmap->start > LONGEST_UNMAP)
		return LATR_FALLBACK_TOO_LARGE;
	if (latr_gaps_are_used_up(&unmaps->gaps))
		return LATR_FALLBACK_MAP_COUNT;
	return latr_unmap_is_of_one_vma(unmap) ? judge_vma(&unmaps->mark, unmap->first) :
						 judge_each(&unmaps->mark, unmap);
}

static __always_inline void mark_munmap(struct latr_unmaps *unmaps, struct mmu_gather *tlb,
					const struct latr_unmap *unmap)
{
	struct latr_mm *record = unmaps->share.record;
	struct latr_mark *mark = &unmaps->mark;
	const struct latr_unmap_client *client;
	bool stack;

	if (!unmap->first || unmap->first->vm_mm != record->mm)
		return;
	stack = latr_stack_may_reach(unmaps, unmap->end);
	/* mremap(), brk() and MAP_FIXED unmap too, and stay synchronous. */
	if (!latr_in_syscall(munmap) && latr_guard(ONLY_MUNMAP))
		return;

	/* Pairs with synchronize_rcu() in latr_unmap_client_remove(). */
	rcu_read_lock_sched();
	list_for_each_entry_rcu(client, &latr_unmap_clients, node) {
		if (!client->accepts(record->mm, unmap))
			continue;
		WRITE_ONCE(mark->client, client);
		mark->gather = tlb;
		mark->start = unmap->start;
		mark->end = unmap->end;
		mark->mapping = NULL;
		mark->armed = false;
		mark->generation = 0;
		record->take_flush = client->take_flush;
		WRITE_ONCE(record->deferring, current);
		rcu_read_unlock_sched();

		mark->fallback = stack ? LATR_FALLBACK_STACK : judge(unmaps, unmap);
		if (mark->fallback != LATR_GO_AHEAD) {
			latr_fall_back(mark->fallback);
			WRITE_ONCE(record->deferring, NULL);
		}
		return;
	}
	rcu_read_unlock_sched();
}

LATR_ORIGINAL(unmap_vmas);

/* Making a share may sleep on PREEMPT_RT, which only a wrapper can. */
static void first_munmap(LATR_UNMAP_PARAMS)
{
	struct latr_unmaps *unmaps = latr_share_get(current->mm, &latr_unmaps_kind);
	const struct latr_unmap unmap = latr_unmap_from_params();

	if (unmaps)
		mark_munmap(unmaps, tlb, &unmap);
	else
		latr_fall_back(LATR_FALLBACK_NO_MEMORY);
	latr_original(unmap_vmas)(LATR_UNMAP_ARGS);
	latr_wrapper_done();
}

static noinline void mark_from_regs(struct latr_unmaps *unmaps, struct ftrace_regs *regs)
{
	const struct latr_unmap unmap = latr_unmap_from_regs(regs);

	mark_munmap(unmaps, latr_arg(regs, unmap_vmas, tlb), &unmap);
}

/* Marks the call by itself, and asks for the wrapper only if a share is needed. */
static bool begin_unmap(struct ftrace_regs *regs)
{
	struct mm_struct *mm = current->mm;
	struct latr_unmaps *unmaps = latr_unmaps_of(mm);

	if (!unmaps)
		return mm && atomic_read(&mm->mm_users) > 1 && latr_in_syscall(munmap) &&
		       latr_in_scope(mm);
	mark_from_regs(unmaps, regs);
	return false;
}

LATR_WRAPPER(unmap_vmas, begin_unmap, first_munmap, .hot = true, .layout = LATR_UNMAP_LAYOUT);

LATR_ORIGINAL(tlb_finish_mmu);

static void finish_unmap(struct mmu_gather *tlb)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	struct latr_mark *mark = &unmaps->mark;

	latr_gather_cost(&mark->cost, tlb, mark->end - mark->start);
	mark->cost.bytes += unmaps->spare.taken ? PAGE_SIZE : 0;
	mark->fallback = unlikely(mark->cost.lives_on) && latr_guard(LIVES_ON) ?
			 LATR_FALLBACK_PAGE : mark->client->make_room(unmaps);
	mark->armed = true;
	latr_original(tlb_finish_mmu)(tlb);

	/* With the mmap lock held, nobody has been able to take the addresses. */
	mmap_assert_locked(unmaps->share.mm);
	if (mark->generation) {
		latr_quarantine_add(&unmaps->quarantine, mark->start, mark->end, mark->generation);
		WRITE_ONCE(unmaps->deferred, mark->generation);
	}
	latr_gaps_note_unmap(&unmaps->gaps, mark->start, mark->end);
	if (unmaps->spare.taken)
		latr_spare_keep(unmaps);
	if (mark->generation && mark->client->finish)
		mark->client->finish(unmaps);
	/* Pairs with any_marked(). */
	smp_store_release(&unmaps->share.record->deferring, NULL);
	latr_wrapper_done();
}

static bool gather_is_marked(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_marked();

	return unmaps && unmaps->mark.gather == latr_arg(regs, tlb_finish_mmu, tlb);
}

LATR_WRAPPER(tlb_finish_mmu, gather_is_marked, finish_unmap, .hot = true);

struct latr_symbol *const latr_mark_symbols[] = {
	&latr_hook(unmap_vmas),
	&latr_hook(tlb_finish_mmu),
	NULL
};
