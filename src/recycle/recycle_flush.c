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
 *  - a state of the munmap feature, which sweep_hook.c then gives no range.
 */
#include "base/latr.h"

#include "compat/tlb/local_flush.h"
#include "compat/tlb/tlb.h"
#include "core/drain/drain.h"
#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "recycle/recycle_bin.h"

static struct latr_recycler *slot_of(struct latr_mm *record, const struct task_struct *task)
{
	return &record->withheld.threads[(unsigned int)task->pid % LATR_RECYCLER_SLOTS];
}

static u64 owner_here(const struct task_struct *task)
{
	return (u64)task->pid << 32 | smp_processor_id();
}

/* Make the slot's generation cover all that its threads have recycled so far. */
static void settle(struct latr_mm *record, struct latr_recycler *slot)
{
	latr_raise_to(&slot->generation, latr_tlb_raise(record->mm));
}

static void note_recycler(struct latr_mm *record)
{
	struct latr_recycler *slot = slot_of(record, current);
	u64 owner = READ_ONCE(slot->owner);

	if (owner == owner_here(current))
		return;
	if (owner)
		settle(record, slot);
	/* Pairs with follow_recycler(): a thread that has lost its slot sees the generation. */
	smp_store_release(&slot->owner, owner_here(current));
}

/* With preemption off. Returns false if the flush must be real. */
static bool withhold(struct latr_mm *record, unsigned long start, unsigned long end,
		     unsigned int stride_shift, bool frees_tables)
{
	struct latr_mark *mark = &record->mark;

	/* With no other CPU to interrupt, the kernel's own flush costs nothing more. */
	if (cpumask_any_but(mm_cpumask(record->mm), smp_processor_id()) >= nr_cpu_ids)
		return false;
	if (latr_holding_paused()) {
		mark->fallback = LATR_FALLBACK_PAUSED;
		return false;
	}
	if (latr_bin_is_busy()) {
		mark->fallback = LATR_FALLBACK_BUSY;
		return false;
	}

	note_recycler(record);
	mark->generation = latr_tlb_flush_locally(record->mm, start, end, stride_shift);
	mark->frees_tables = frees_tables || record->spare.taken;
	record->withheld.generation = mark->generation;
	latr_mark_take_pages(mark, &mark->held);
	latr_count(LATR_RECYCLE_DEFERRED);
	latr_count_many(LATR_IPIS_AVOIDED, latr_tlb_count_targets(record->mm));
	return true;
}

LATR_ORIGINAL(flush_tlb_mm_range, void, struct mm_struct *, unsigned long, unsigned long,
	      unsigned int, bool);

static void flush_or_withhold(struct mm_struct *mm, unsigned long start, unsigned long end,
			      unsigned int stride_shift, bool frees_tables)
{
	struct latr_mm *record = latr_mm_find(mm);
	bool withheld;

	record->mark.armed = false;
	preempt_disable();
	withheld = withhold(record, start, end, stride_shift, frees_tables);
	preempt_enable();
	if (!withheld)
		latr_original(flush_tlb_mm_range)(mm, start, end, stride_shift, frees_tables);
	latr_wrapper_done();
}

static bool flush_is_recycled(struct ftrace_regs *regs)
{
	struct latr_mm *record = in_task() ? latr_mm_marked() : NULL;

	return record && !record->mark.kind && record->mark.armed &&
	       record->mark.fallback == LATR_GO_AHEAD && record->mm == (void *)latr_arg(regs, 0);
}

LATR_WRAPPER(flush_tlb_mm_range, flush_is_recycled, flush_or_withhold, .hot = true);

struct latr_symbol *const latr_recycle_flush_symbols[] = { &latr_hook(flush_tlb_mm_range), NULL };

/* A thread never outruns its own munmap() by changing CPU. Others pay only when it does. */
static void follow_recycler(void *data, bool preempt, struct task_struct *prev,
			    struct task_struct *next, unsigned int prev_state)
{
	struct latr_mm *record = next->mm ? latr_mm_find(next->mm) : NULL;
	struct latr_recycler *slot;
	u64 owner;

	if (!record || !latr_guard(SWITCH))
		return;
	slot = slot_of(record, next);
	/* Pairs with note_recycler(). */
	owner = smp_load_acquire(&slot->owner);
	if (owner >> 32 == next->pid && owner != owner_here(next)) {
		settle(record, slot);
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
