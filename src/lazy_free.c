// SPDX-License-Identifier: GPL-2.0
/*
 * The munmap feature: hold the pages until every CPU has flushed by itself.
 *
 * unmap/mark.c brings us the last flush of each munmap() that is safe to defer. publish()
 * does this CPU's share of it, and moves the pages from the kernel's gather to a state in
 * this CPU's ring. Once each other CPU has swept, core/ring_retire.c calls release_states(),
 * which frees the pages and lets their addresses out of quarantine.
 */
#include "base/latr.h"

#include "compat/tlb/tlb.h"
#include "core/drain/books.h"
#include "core/policy.h"
#include "core/state_ring.h"
#include "unmap/client.h"
#include "unmap/spare_table.h"

/* A state is freed with preemption off. A larger unmap would not notice its IPIs. */
#define LARGEST_STATE SZ_16M

LATR_FEATURE(munmap);
LATR_COUNTER(munmap_deferred);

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
	latr_release_finish(&release);
}

static const struct latr_state_kind munmap_kind = {
	.name = "munmap",
	.counter = &latr_munmap_deferred,
	.release = release_states,
};

static enum latr_stat make_room(struct latr_unmaps *unmaps)
{
	unsigned long bytes = unmaps->mark.cost.bytes;

	if (!latr_guard(BUDGET))
		return LATR_GO_AHEAD;
	if (bytes > latr_budget() || (bytes > LARGEST_STATE && latr_guard(STATE_CAP)))
		return LATR_FALLBACK_TOO_LARGE;
	latr_ring_make_room(bytes);
	return LATR_GO_AHEAD;
}

/*
 * Our state will also prove any earlier unmap whose flush another client has withheld, and
 * a flush of our range would miss that one. Then flush everything, and keep our range out of
 * the flush log, so that each target does the same.
 */
static void flush_here(struct latr_unmaps *unmaps, const struct flush_tlb_info *info)
{
	unsigned long flags;

	if (likely(unmaps->withheld <= latr_quarantine_proven(&unmaps->quarantine)) ||
	    !latr_guard(RECYCLE_PROOF)) {
		latr_tlb_flush_here(info);
		return;
	}
	local_irq_save(flags);
	latr_tlb_catch_up(smp_processor_id());
	local_irq_restore(flags);
}

static enum latr_stat publish(struct latr_unmaps *unmaps, const struct cpumask *cpus,
			      const struct flush_tlb_info *info)
{
	struct latr_flush flush = latr_tlb_describe(info);
	struct latr_mark *mark = &unmaps->mark;
	unsigned long bytes = mark->cost.bytes;
	struct latr_state *state = latr_ring_reserve(latr_guard(BUDGET) ? bytes : 0);

	if (state)
		latr_mark_list_pages(mark, &state->held);
	/* Under the ring's lock, so that no drain can miss us. */
	if (!state || !latr_book_unmap(&state->held, mark->mapping)) {
		latr_ring_cancel();
		return state ? LATR_FALLBACK_PAUSED : LATR_FALLBACK_NO_ROOM;
	}

	flush_here(unmaps, info);
	state->targets = latr_tlb_targets(latr_ring_targets(), cpus, info);
	if (!state->targets) {
		latr_ring_cancel();
		/* Every other CPU flushes before it runs the mm, so the next flush may be small. */
		if (unlikely(unmaps->withheld))
			latr_quarantine_prove(&unmaps->quarantine, flush.generation);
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

static enum latr_stat take_flush(struct latr_mm *record, const struct cpumask *cpus,
				 const struct flush_tlb_info *info)
{
	struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);
	enum latr_stat fallback = latr_mark_disarm(&unmaps->mark);

	if (fallback == LATR_GO_AHEAD) {
		preempt_disable();
		fallback = publish(unmaps, cpus, info);
		preempt_enable();
	}
	return fallback;
}

static bool accepts(struct mm_struct *mm, const struct latr_unmap *unmap)
{
	return latr_policy_admits(&latr_munmap_feature, mm) && latr_policy_expects_shootdown(mm) &&
	       latr_policy_expects_steering();
}

static struct latr_unmap_client client = {
	.accepts = accepts,
	.make_room = make_room,
	.take_flush = take_flush,
};

static int start_munmap(void)
{
	latr_unmap_client_add(&client);
	return 0;
}

static void stop_munmap(void)
{
	latr_unmap_client_remove(&client);
	latr_rings_drain(&(struct latr_drain){ LATR_EVERYBODY });
}

struct latr_feature latr_munmap_feature = {
	.name = "munmap",
	.part = {
		.needs = LATR_NEEDS(&latr_unmap_part),
		.counters = LATR_COUNTERS(&latr_munmap_deferred),
		.start = start_munmap,
		.stop = stop_munmap,
	},
};
