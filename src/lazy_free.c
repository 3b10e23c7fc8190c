// SPDX-License-Identifier: GPL-2.0
/*
 * The munmap feature: hold the pages and quarantine the addresses until every
 * CPU has flushed.
 *
 * unmap_vmas() marks a munmap() and judges its VMAs. tlb_finish_mmu() arms the
 * mark for the last flush, which sweep_hook.c turns into a state. When that
 * retires, release_states() frees the pages. The recycle feature shares these
 * hooks, and its pages go to recycle_bin.c instead.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "unmap/backstops.h"
#include "compat/mm/unmap.h"
#include "compat/hooks/hook.h"
#include "lazy_free.h"
#include "core/mm_record.h"
#include "recycle/recycle.h"
#include "recycle/recycle_bin.h"
#include "core/scope.h"
#include "core/selftest.h"
#include "core/state_ring.h"
#include "unmap/steering.h"

/* The 32-bit ABI's number for munmap(), which no installed kernel header has. */
#define IA32_MUNMAP 91

/* A state is freed with preemption off. A larger unmap would not notice its IPIs. */
#define LARGEST_STATE SZ_16M

static bool active;

static void release_states(struct latr_state *states, unsigned int nr)
{
	struct latr_state *state, *end = states + nr;
	struct latr_release release;

	release.nr = 0;
	for (state = states; state < end; state++) {
		if (state + 1 == end || state[1].record != state->record)
			latr_quarantine_prove(&state->record->quarantine, state->generation);
		if (state->frees_tables &&
		    (state + 1 == end || state[1].record != state->record || !state[1].frees_tables))
			latr_spare_prove(state->record, state->generation);
		latr_release_add(&release, &state->held);
	}
	latr_release_finish(&release);
}

static const struct latr_state_kind munmap_kind = {
	.name = "munmap",
	.counter = LATR_MUNMAP_DEFERRED,
	.release = release_states,
};

static __always_inline enum latr_stat judge_vma(struct vm_area_struct *vma)
{
	if ((vma->vm_flags & (VM_SHARED | VM_WRITE)) == (VM_SHARED | VM_WRITE) &&
	    latr_guard(SHARED_WRITE))
		return LATR_FALLBACK_SHARED_WRITE;
	if (!latr_guard(RECOGNISE))
		return LATR_GO_AHEAD;
	if (vma->vm_flags & ~LATR_PLAIN_VM_FLAGS)
		return LATR_FALLBACK_MAPPING;
	if (vma_is_anonymous(vma) || (vma->vm_file && latr_maps_page_cache(vma)))
		return LATR_GO_AHEAD;
	return LATR_FALLBACK_MAPPING;
}

static noinline enum latr_stat judge_each(struct maple_tree *vmas)
{
	struct vm_area_struct *vma;
	unsigned long index = 0;

	mt_for_each(vmas, vma, index, ULONG_MAX) {
		enum latr_stat fallback = judge_vma(vma);

		if (fallback != LATR_GO_AHEAD)
			return fallback;
	}
	return LATR_GO_AHEAD;
}

static __always_inline enum latr_stat judge(struct mm_struct *mm, struct latr_unmap unmap)
{
	/* Devices and virtual machines have TLBs that our sweeps do not reach. */
	if (mm_has_notifiers(mm) && latr_guard(NOTIFIER))
		return LATR_FALLBACK_NOTIFIER;
	if (latr_short_of_mappings(mm))
		return LATR_FALLBACK_MAP_COUNT;
	return unmap.first->vm_end >= unmap.end ? judge_vma(unmap.first) : judge_each(unmap.vmas);
}

/* mremap(), brk() and MAP_FIXED unmap too, and stay synchronous. */
static bool in_munmap_syscall(void)
{
	int nr = syscall_get_nr(current, task_pt_regs(current));

	return in_ia32_syscall() ? nr == IA32_MUNMAP : (nr & ~__X32_SYSCALL_BIT) == __NR_munmap;
}

static __always_inline bool may_mark(const struct latr_mm *record, bool recycle)
{
	if (unlikely(recycle))
		return (READ_ONCE(latr_recycling) && latr_opted_in(&latr_recycle_feature, record->mm)) ||
		       record->selftest;
	return (READ_ONCE(active) && latr_in_scope(record->mm)) || record->selftest;
}

static noinline bool may_recycle(const struct latr_mm *record, struct maple_tree *vmas,
				 struct vm_area_struct *first, unsigned long start, unsigned long end)
{
	return may_mark(record, true) &&
	       latr_recycle_accepts(&(struct latr_unmap){ vmas, first, start, end });
}

/* Never sleeps. */
static __always_inline void mark_munmap(struct latr_mm *record, struct mmu_gather *tlb,
					struct latr_unmap unmap)
{
	bool stack, recycle, marked;
	struct latr_mark *mark;

	if (!unmap.first || unmap.first->vm_mm != record->mm)
		return;
	stack = latr_stack_may_reach(record, unmap.end);
	if (!in_munmap_syscall() && latr_guard(ONLY_MUNMAP))
		return;
	recycle = unlikely(latr_recycle_wanted(unmap.first)) &&
		  may_recycle(record, unmap.vmas, unmap.first, unmap.start, unmap.end);

	mark = &record->mark;
	WRITE_ONCE(mark->kind, recycle ? NULL : &munmap_kind);
	mark->gather = tlb;
	mark->start = unmap.start;
	mark->end = unmap.end;
	mark->armed = false;
	mark->generation = 0;

	/* Pairs with synchronize_rcu() in latr_stop_marking(). */
	rcu_read_lock_sched();
	marked = may_mark(record, recycle);
	if (marked)
		WRITE_ONCE(mark->task, current);
	rcu_read_unlock_sched();
	if (marked)
		mark->fallback = stack ? LATR_FALLBACK_STACK : judge(record->mm, unmap);
}

LATR_ORIGINAL(unmap_vmas, void, LATR_UNMAP_PARAMS);

static __always_inline bool layout_proven(void)
{
	return READ_ONCE(active) || READ_ONCE(latr_recycling);
}

/* Making a record may sleep on PREEMPT_RT, which only a wrapper can. */
static void first_munmap(LATR_UNMAP_PARAMS)
{
	struct latr_unmap unmap = LATR_UNMAP_VIEW(layout_proven());
	struct latr_mm *record;

	if (unmap.first && (READ_ONCE(active) || latr_recycle_wanted(unmap.first)) &&
	    latr_in_scope(current->mm)) {
		record = latr_mm_create(current->mm);
		if (record)
			mark_munmap(record, tlb, unmap);
		else
			latr_fall_back(LATR_FALLBACK_NO_MEMORY);
	}
	latr_original(unmap_vmas)(LATR_UNMAP_ARGS);
	latr_wrapper_done();
}

static noinline void mark_from_regs(struct latr_mm *record, struct ftrace_regs *regs)
{
	mark_munmap(record, (struct mmu_gather *)latr_arg(regs, 0),
		    latr_unmap_from_regs(regs, layout_proven()));
}

/* Marks the call by itself, and asks for the wrapper only if a record is needed. */
static bool begin_unmap(struct ftrace_regs *regs)
{
	struct mm_struct *mm = current->mm;
	struct latr_mm *record = latr_mm_find(mm);

	if (!record)
		return mm && atomic_read(&mm->mm_users) > 1 && in_munmap_syscall();
	mark_from_regs(record, regs);
	return false;
}

LATR_WRAPPER(unmap_vmas, begin_unmap, first_munmap, .hot = true);

LATR_ORIGINAL(tlb_finish_mmu, void, struct mmu_gather *);

static enum latr_stat make_room(const struct latr_mark *mark)
{
	unsigned long bytes = mark->cost.bytes;

	/* What a bin needs shows only as it takes the pages: it may have them already. */
	if (unlikely(!mark->kind)) {
		if (bytes > latr_recycle_limit())
			return LATR_FALLBACK_TOO_LARGE;
		latr_ring_make_room(0);
		return LATR_GO_AHEAD;
	}
	if (bytes > latr_budget() || (bytes > LARGEST_STATE && latr_guard(STATE_CAP)))
		return LATR_FALLBACK_TOO_LARGE;
	bytes = latr_mark_charge(mark);
	if (unlikely(READ_ONCE(latr_recycling))) {
		/* What has been proven goes first, as that takes no flush. */
		latr_ring_make_room(0);
		latr_bin_give_way(bytes);
	}
	latr_ring_make_room(bytes);
	return LATR_GO_AHEAD;
}

static void finish_unmap(struct mmu_gather *tlb)
{
	struct latr_mm *record = latr_mm_find(current->mm);
	struct latr_mark *mark = &record->mark;

	if (mark->fallback == LATR_GO_AHEAD) {
		mark->cost = latr_gather_cost(tlb, mark->end - mark->start);
		mark->cost.bytes += record->spare.taken ? PAGE_SIZE : 0;
		if (latr_guard(BUDGET))
			mark->fallback = make_room(mark);
	}

	mark->armed = true;
	latr_original(tlb_finish_mmu)(tlb);

	/* We still hold the mmap lock, so nobody has been able to take the addresses. */
	if (mark->generation)
		latr_quarantine_add(&record->quarantine, mark->start, mark->end, mark->generation);
	if (record->spare.taken)
		latr_spare_keep(record);
	if (mark->generation && !mark->kind)
		latr_bin_add(record);
	/* Pairs with latr_mm_any_marked(). */
	smp_store_release(&mark->task, NULL);
	latr_wrapper_done();
}

static bool gather_is_marked(struct ftrace_regs *regs)
{
	struct latr_mm *record = latr_mm_marked();

	return record && record->mark.gather == (void *)latr_arg(regs, 0);
}

LATR_WRAPPER(tlb_finish_mmu, gather_is_marked, finish_unmap, .hot = true);

/* With the hooks attached: prove that they work, and set a feature's @switched_on. */
int latr_start_marking(bool *switched_on)
{
	int error = latr_selftest_munmap();

	latr_mm_forget_fences();
	if (!error)
		WRITE_ONCE(*switched_on, true);
	return error;
}

/* Clear a feature's @switched_on, and wait for the calls that were marked for its @kind. */
void latr_stop_marking(bool *switched_on, const struct latr_state_kind *kind)
{
	WRITE_ONCE(*switched_on, false);
	synchronize_rcu();
	while (latr_mm_any_marked(kind))
		msleep(20);
}

static int start_munmap(void)
{
	return latr_start_marking(&active);
}

/* The backstops must outlive the last state, so nothing is detached before this ends. */
static void stop_munmap(void)
{
	latr_stop_marking(&active, &munmap_kind);
	latr_rings_drain(cpu_possible_mask);
}

static struct latr_symbol *const unmap_symbols[] = {
	&latr_hook(unmap_vmas),
	&latr_hook(tlb_finish_mmu),
	NULL
};

static struct latr_symbol *const *const unmap_tables[] = {
	unmap_symbols,
	latr_backstop_symbols,
	latr_steering_symbols,
	latr_spare_symbols,
	latr_gather_symbols,
	NULL
};

struct latr_hooks latr_unmap_hooks = { unmap_tables };

static struct latr_symbol *const *const no_tables[] = { NULL };
static struct latr_hooks munmap_hooks = { no_tables };

struct latr_feature latr_munmap_feature = {
	.name = "munmap",
	.hooks = &munmap_hooks,
	.base = &latr_unmap_hooks,
	.bypass = latr_platform_flush_bypass,
	.start = start_munmap,
	.stop = stop_munmap,
};
