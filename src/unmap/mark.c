// SPDX-License-Identifier: GPL-2.0
/*
 * Recognise a munmap() whose flush may be deferred, and see it through for a feature.
 *
 * By the time the kernel flushes, it no longer says what for. So we note the call earlier in a mark,
 * which is part of the process's struct latr_unmaps. The feature calls in here at each of the first
 * four steps of docs/design.md:
 *
 *  1. Mark. The VMAs are still in view. We open a mark, and a feature that wants the call claims it.
 *     The claim is granted if deferring is safe.
 *  2. Arm. All pages and tables have been collected. The feature has them weighed, and arms the mark.
 *  3. Publish. If it defers the flush that follows, it takes the pages and notes the generation.
 *  4. Quarantine. It settles the mark, which puts the addresses in quarantine, and ends it.
 *
 * Once every CPU has flushed, the feature frees the pages and lets their addresses out again.
 *
 * The invariant: an unmap is deferred only if a stale translation can reach nothing but
 * the pages that the feature holds, and cannot write to a file. No anonymous folio among
 * them has any other use.
 */
#include "base/latr.h"

#include <linux/delay.h>

#include "compat/compat.h"
#include "compat/tlb.h"
#include "core/scope.h"
#include "hooks/syscall.h"
#include "unmap/unmaps.h"

/* Steering around a ringful of such ranges moves a mapping about as far as randomisation does. */
#define LONGEST_UNMAP (4UL * SZ_4G)

/*
 * An unmap that ends at @end may put its own addresses, or those of an earlier one, within
 * reach of a stack. If so, flush, and return true: this unmap must not be deferred.
 */
static __always_inline bool stack_may_reach(struct latr_unmaps *unmaps, unsigned long end)
{
	/*
	 * The fence is an address below which no stack could reach at the last look. That holds until a
	 * stack is made or grows, which changes the count, or an unmap ends above the fence.
	 */
	if (likely(end <= unmaps->fence && unmaps->share.mm->stack_vm == unmaps->stack_pages))
		return false;
	return latr_stack_is_near(unmaps, end);
}

static __always_inline void open_mark(struct latr_unmaps *unmaps, const struct latr_unmap *unmap)
{
	struct latr_mark *mark = &unmaps->mark;

	latr_assert(!mark->task);
	mark->fallback = stack_may_reach(unmaps, unmap->end) ? LATR_FALLBACK_STACK : LATR_GO_AHEAD;
	/* mremap(), brk() and MAP_FIXED unmap too, and stay synchronous. */
	mark->gather = latr_in_syscall(munmap) || !latr_guard(ONLY_MUNMAP) ? unmap->gather : NULL;
	mark->start = unmap->start;
	mark->end = unmap->end;
	WRITE_ONCE(mark->feature, NULL);
	/* A self-test runs before its feature is on, so the claim is made for it. */
	if (unlikely(unmaps->on_trial))
		latr_mark_claim(unmaps, unmaps->on_trial, unmap);
}

/* Asks for the handler only if the process needs a share first. */
static bool begin_unmap(const struct latr_unmap *unmap)
{
	struct mm_struct *mm = current->mm;
	struct latr_unmaps *unmaps = latr_unmaps_of(mm);

	if (unlikely(!unmaps))
		return atomic_read(&mm->mm_users) > 1 && latr_in_syscall(munmap) && latr_in_scope(mm);
	open_mark(unmaps, unmap);
	return false;
}

/* Making a share may sleep on PREEMPT_RT, which a filter cannot. */
static void first_munmap(const struct latr_unmap *unmap)
{
	if (latr_share_get(current->mm, &latr_unmaps_kind))
		begin_unmap(unmap);
	else
		latr_fall_back(LATR_FALLBACK_NO_MEMORY);
}

/* The features need this part, and so are asked after it. */
struct latr_subscriber latr_mark_subscribers[] = { LATR_HANDLE(unmap, begin_unmap, first_munmap), {} };

static __always_inline enum latr_fallback judge_vma(struct latr_mark *mark, struct vm_area_struct *vma)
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
	/* Held pages must be found when their file needs them back, and we note one file for each unmap. */
	if (mark->mapping && mark->mapping != vma->vm_file->f_mapping)
		return LATR_FALLBACK_MAPPING;
	mark->mapping = vma->vm_file->f_mapping;
	return LATR_GO_AHEAD;
}

static noinline enum latr_fallback judge_each(struct latr_mark *mark, const struct latr_unmap *unmap)
{
	struct vm_area_struct *vma;

	latr_for_each_unmapped(vma, unmap) {
		enum latr_fallback fallback = judge_vma(mark, vma);

		if (fallback != LATR_GO_AHEAD)
			return fallback;
	}
	return LATR_GO_AHEAD;
}

static __always_inline enum latr_fallback judge(struct latr_unmaps *unmaps, const struct latr_unmap *unmap)
{
	if (latr_device_walks_tables(unmaps->share.mm))
		return LATR_FALLBACK_NOTIFIER;
	if (unmap->end - unmap->start > LONGEST_UNMAP)
		return LATR_FALLBACK_TOO_LARGE;
	if (latr_gaps_are_used_up(&unmaps->gaps))
		return LATR_FALLBACK_MAP_COUNT;
	return latr_unmap_is_of_one_vma(unmap) ? judge_vma(&unmaps->mark, unmap->first) :
						 judge_each(&unmaps->mark, unmap);
}

/* Step 1, for a filter that has found its feature on. latr_unmaps_marked() then says if it is granted. */
void latr_mark_claim(struct latr_unmaps *unmaps, const struct latr_feature *feature,
		     const struct latr_unmap *unmap)
{
	struct latr_mark *mark = &unmaps->mark;

	WRITE_ONCE(mark->feature, feature);
	mark->mapping = NULL;
	mark->armed = false;
	mark->withheld = false;
	mark->generation = 0;
	if (likely(mark->fallback == LATR_GO_AHEAD))
		mark->fallback = judge(unmaps, unmap);
	if (likely(mark->fallback == LATR_GO_AHEAD))
		WRITE_ONCE(mark->task, current);
	else
		latr_fall_back(mark->fallback);
}

/* Step 2: find what holding the pages would cost, and whether that is safe. */
enum latr_fallback latr_mark_weigh(struct latr_unmaps *unmaps)
{
	struct latr_mark *mark = &unmaps->mark;

	latr_gather_cost(&mark->cost, mark->gather, mark->end - mark->start);
	mark->cost.bytes += unmaps->spare.taken ? PAGE_SIZE : 0;
	/* Our reference would look like a pin to whoever still uses such a folio. */
	return unlikely(mark->cost.lives_on) && latr_guard(LIVES_ON) ? LATR_FALLBACK_PAGE : LATR_GO_AHEAD;
}

/* The next flush is the last. It is to be deferred, unless there is a reason to fall back. */
void latr_mark_arm(struct latr_unmaps *unmaps, enum latr_fallback fallback)
{
	unmaps->mark.fallback = fallback;
	unmaps->mark.armed = true;
}

/* Step 3: list the call's pages in @held, so that the feature can book them. */
void latr_mark_list_pages(const struct latr_mark *mark, struct latr_held *held)
{
	if (latr_guard(FRAMES))
		latr_gather_copy(held, mark->gather);
	else
		*held = (struct latr_held){};
	held->one_payer = mark->cost.one_payer;
}

/* Make the listed pages the feature's, and leave the kernel nothing to free. */
void latr_mark_take_pages(const struct latr_mark *mark)
{
	if (latr_guard(FRAMES))
		latr_gather_empty(mark->gather);
}

/* Step 4. */
void latr_mark_settle(struct latr_unmaps *unmaps)
{
	struct latr_mark *mark = &unmaps->mark;

	/* With the mmap lock held, nobody has been able to take the addresses. */
	mmap_assert_locked(unmaps->share.mm);
	if (mark->generation) {
		latr_assert(mark->generation >= unmaps->deferred);
		latr_quarantine_add(&unmaps->quarantine, mark->start, mark->end, mark->generation);
		WRITE_ONCE(unmaps->deferred, mark->generation);
	}
	latr_gaps_note_unmap(&unmaps->gaps, mark->start, mark->end);
	if (unmaps->spare.taken)
		latr_spare_keep(unmaps);
}

void latr_mark_end(struct latr_unmaps *unmaps)
{
	/* Pairs with any_marked(), whose caller then sees all that the feature holds. */
	smp_store_release(&unmaps->mark.task, NULL);
}

static bool any_marked(const struct latr_feature *feature)
{
	struct latr_mm *record;
	bool marked = false;

	rcu_read_lock();
	latr_for_each_record(record) {
		struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);

		/* Pairs with latr_mark_end(). */
		marked |= unmaps && smp_load_acquire(&unmaps->mark.task) &&
			  READ_ONCE(unmaps->mark.feature) == feature;
	}
	rcu_read_unlock();
	return marked;
}

/* @feature is no longer on. On return it has finished its last munmap(), and can drain for good. */
void latr_marks_wait(const struct latr_feature *feature)
{
	latr_assert(!feature->on);
	/* A filter never sleeps, so this waits for one that has seen the feature on. */
	synchronize_rcu_tasks();
	while (any_marked(feature))
		msleep(20);
}
