// SPDX-License-Identifier: GPL-2.0
/*
 * The munmap feature: hold the pages until every CPU has flushed by itself.
 *
 * This file follows one munmap() from top to bottom, in the steps that docs/design.md numbers. The
 * call raises three events. For each, a filter says whether its handler is to run.
 * unmap/mark.c judges whether deferring is safe, and keeps the addresses from being reused.
 * state_ring.c keeps the pages until each other CPU has swept, and then calls release_states().
 */
#include "base/latr.h"

#include "compat/tlb.h"
#include "core/drain.h"
#include "core/policy.h"
#include "core/state_ring.h"
#include "unmap/unmaps.h"

/* A state is freed with preemption off. A larger unmap would not notice its IPIs. */
#define LARGEST_STATE SZ_16M

LATR_FEATURE(munmap);

static const struct latr_state_kind munmap_kind;

/* The current process's share, if the current task is inside a munmap() that we have claimed. */
static __always_inline struct latr_unmaps *own_unmap(void)
{
	struct latr_unmaps *unmaps = latr_unmaps_marked();

	return unmaps && unmaps->mark.feature == &latr_munmap_feature ? unmaps : NULL;
}

/*
 * 1. Mark. The VMAs are detached. Claim the call if it is likely to cause a shootdown, and if the next
 * mmap() can be steered away from its addresses: otherwise that would have to flush. No handler follows.
 */
static bool claim_unmap(const struct latr_unmap *unmap)
{
	struct latr_unmaps *unmaps = latr_unmaps_unclaimed();
	struct mm_struct *mm = current->mm;

	if (unmaps && latr_policy_admits(&latr_munmap_feature, mm) && latr_policy_expects_shootdown(mm) &&
	    latr_policy_expects_steering())
		latr_mark_claim(unmaps, &latr_munmap_feature, unmap);
	return false;
}

/* 2. Arm. The pages are collected. Make room for them, and let the kernel go on to its flush. */
static bool gather_is_ours(const struct latr_on_gather *call)
{
	struct latr_unmaps *unmaps = own_unmap();

	return unmaps && unmaps->mark.gather == call->gather;
}

static enum latr_fallback make_room(unsigned long bytes)
{
	if (!latr_guard(BUDGET))
		return LATR_GO_AHEAD;
	if (bytes > latr_budget() || (bytes > LARGEST_STATE && latr_guard(STATE_CAP)))
		return LATR_FALLBACK_TOO_LARGE;
	latr_ring_make_room(bytes);
	/* Step 6 for earlier states, which waits until the mmap lock has been dropped. */
	latr_ring_tidy();
	return LATR_GO_AHEAD;
}

static void finish_unmap(struct latr_on_gather *call)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);

	latr_mark_arm(unmaps, latr_mark_weigh(unmaps) ?: make_room(unmaps->mark.cost.bytes));
	/* Step 3 happens in here. */
	latr_proceed(last_flush, call);
	/* 4. Quarantine. */
	latr_mark_settle(unmaps);
	latr_mark_end(unmaps);
}

/* 3. Publish. The kernel would now send its IPIs. Publish a state instead. */
static bool shootdown_is_ours(const struct latr_shootdown *shootdown)
{
	return in_task() && own_unmap();
}

/* Do this CPU's share of the flush, and move the pages from the kernel's gather to this CPU's ring. */
static enum latr_fallback publish(struct latr_unmaps *unmaps, const struct latr_shootdown *shootdown,
				  struct latr_flush flush)
{
	struct latr_mark *mark = &unmaps->mark;
	unsigned long bytes = mark->cost.bytes;
	struct latr_state *state = latr_ring_reserve(latr_guard(BUDGET) ? bytes : 0);

	if (state)
		latr_mark_list_pages(mark, &state->held);
	/*
	 * Booking fails while somebody needs these pages back and has paused us for that. It comes under
	 * the ring's lock, so that no drain can miss us.
	 */
	if (!state || !latr_book_unmap(&state->held, mark->mapping)) {
		latr_ring_cancel();
		return state ? LATR_FALLBACK_PAUSED : LATR_FALLBACK_NO_ROOM;
	}

	latr_tlb_flush_here(shootdown->info);
	state->targets = latr_tlb_targets(latr_ring_targets(), shootdown->cpus, shootdown->info);
	/* Nobody else owes a flush, so the kernel may keep the pages and free them at once. */
	if (!state->targets) {
		latr_ring_cancel();
		return LATR_GO_AHEAD;
	}

	state->kind = &munmap_kind;
	state->mm = flush.mm;
	state->owner = unmaps;
	state->start = mark->start;
	state->end = mark->end;
	state->bytes = bytes;
	state->generation = flush.generation;
	state->frees_tables = flush.frees_tables;
	state->of_file = mark->mapping;
	latr_mark_take_pages(mark);
	latr_mm_note_cpu(unmaps->share.record, smp_processor_id());
	mark->generation = flush.generation;
	latr_ring_publish();
	return LATR_GO_AHEAD;
}

/* Once a second, a flush also has the CPUs that have left the process take themselves off its list. */
static noinline void trim(struct latr_shootdown *shootdown)
{
	unsigned int ipis = latr_tlb_departed(latr_ring_targets(), shootdown->cpus, shootdown->info);

	if (!ipis)
		return;
	latr_count_force(current->mm, LATR_FORCED_TRIM, ipis);
	*shootdown = (struct latr_shootdown){ latr_ring_targets(), latr_tlb_trimming(shootdown->info), true };
	latr_proceed(shootdown, shootdown);
}

static void defer_flush(struct latr_shootdown *shootdown)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	struct latr_flush flush = latr_tlb_describe(shootdown->info);
	struct latr_mark *mark = &unmaps->mark;
	enum latr_fallback fallback = LATR_NOT_OURS;

	preempt_disable();
	/* Making room may have caused a flush of latr's own, which must stay real. */
	if (likely(flush.mm == unmaps->share.mm && !flush.is_own)) {
		if (likely(mark->armed && mark->fallback == LATR_GO_AHEAD))
			mark->fallback = publish(unmaps, shootdown, flush);
		fallback = mark->armed ? mark->fallback : LATR_FALLBACK_MID_UNMAP;
		mark->armed = false;
	}
	if (unlikely(fallback != LATR_GO_AHEAD)) {
		latr_fall_back(fallback);
		latr_proceed(shootdown, shootdown);
	} else if (unlikely(flush.trims) && latr_guard(TRIM)) {
		trim(shootdown);
	}
	preempt_enable();
}

/* 6. Retire. Every target has swept, which was step 5. Free the pages, and let their addresses out of quarantine. */
static void release_states(struct latr_state *states, unsigned int nr)
{
	struct latr_state *state, *end = states + nr;
	struct latr_release release;

	release.nr = 0;
	for (state = states; state < end; state++) {
		struct latr_unmaps *unmaps = state->owner;
		/* The last of a run of states proves the others of that process too. */
		bool last = state + 1 == end || state[1].owner != unmaps;

		if (last)
			latr_quarantine_prove(&unmaps->quarantine, state->generation);
		if (state->frees_tables && (last || !state[1].frees_tables))
			latr_spare_prove(unmaps, state->generation);
		latr_release_add(&release, &state->held);
	}
	/* This ends in the kernel's own free_pages_and_swap_cache(). */
	latr_release_finish(&release);
}

static const struct latr_state_kind munmap_kind = {
	.name = "munmap",
	.counter = LATR_MUNMAP_DEFERRED,
	.release = release_states,
};

/* Another feature may have a better use for a munmap(), so we take those that are left. */
static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(unmap, claim_unmap, NULL, .last = true),
	LATR_HANDLE(last_flush, gather_is_ours, finish_unmap),
	LATR_HANDLE(shootdown, shootdown_is_ours, defer_flush),
	{}
};

static void stop_munmap(void)
{
	latr_marks_wait(&latr_munmap_feature);
	latr_rings_drain(&(struct latr_drain){ LATR_EVERYBODY });
}

struct latr_feature latr_munmap_feature = {
	.name = "munmap",
	.part = {
		.needs = LATR_NEEDS(&latr_unmap_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.checks = latr_mark_checks,
		.stop = stop_munmap,
	},
};
