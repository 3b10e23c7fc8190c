// SPDX-License-Identifier: GPL-2.0
/*
 * Withhold the flush of a recycled munmap() from every CPU but its own.
 *
 * Not even the mm's generation rises. If it did, another thread would lose its
 * TLB each time that it came back from a kernel thread or from another process.
 * So any CPU that has ever run the mm may keep the translations, and the unmap
 * takes as its own the first generation that is yet to come. The kernel may
 * spend that on the flush of some other range, which proves nothing. Only these
 * two prove a generation, and both make every CPU flush all of the mm:
 *
 *  - emptying a bin, which raises the generation itself;
 *  - a state of the munmap feature, which lazy_free.c then gives no range.
 */
#include "base/latr.h"

#include "compat/tlb/local_flush.h"
#include "compat/tlb/tlb.h"
#include "core/sweep_hook.h"
#include "recycle/recycle.h"

LATR_SHARED_COUNTER(recycle_deferred);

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
static bool withhold(struct latr_unmaps *unmaps, unsigned long start, unsigned long end,
		     unsigned int stride_shift, bool frees_tables)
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
	mark->generation = latr_tlb_flush_locally(mm, start, end, stride_shift);
	unmaps->withheld = mark->generation;
	recycling->frees_tables = frees_tables || unmaps->spare.taken;
	latr_mark_list_pages(mark, &recycling->held);
	latr_mark_take_pages(mark);
	latr_counter_add(&latr_recycle_deferred, 1);
	latr_count_many(LATR_IPIS_AVOIDED, latr_policy_audience(mm, &recycling->habit).cpus);
	return true;
}

LATR_ORIGINAL(flush_tlb_mm_range);

static void flush_or_withhold(struct mm_struct *mm, unsigned long start, unsigned long end,
			      unsigned int stride_shift, bool frees_tables)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(mm);
	bool withheld;

	unmaps->mark.armed = false;
	preempt_disable();
	withheld = withhold(unmaps, start, end, stride_shift, frees_tables);
	preempt_enable();
	if (!withheld)
		latr_original(flush_tlb_mm_range)(mm, start, end, stride_shift, frees_tables);
	latr_wrapper_done();
}

/* We take a flush before it raises the generation. One that gets this far stays real. */
enum latr_stat latr_recycle_refuse_flush(struct latr_mm *record, const struct cpumask *cpus,
					 const struct flush_tlb_info *info)
{
	const struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);

	return unmaps->mark.fallback == LATR_GO_AHEAD ? LATR_FALLBACK_MID_UNMAP : unmaps->mark.fallback;
}

static bool flush_is_recycled(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = in_task() ? latr_unmaps_marked() : NULL;

	return unmaps && unmaps->mark.client->take_flush == latr_recycle_refuse_flush &&
	       unmaps->mark.armed && unmaps->mark.fallback == LATR_GO_AHEAD &&
	       unmaps->share.mm == latr_arg(regs, flush_tlb_mm_range, mm);
}

LATR_WRAPPER(flush_tlb_mm_range, flush_is_recycled, flush_or_withhold, .hot = true);

struct latr_symbol *const latr_recycle_flush_symbols[] = { &latr_hook(flush_tlb_mm_range), NULL };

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

int latr_recyclers_watch(void)
{
	return latr_switches_watch(follow_recycler);
}

void latr_recyclers_unwatch(void)
{
	latr_switches_unwatch(follow_recycler);
}
