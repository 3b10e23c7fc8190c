// SPDX-License-Identifier: GPL-2.0
/*
 * Weigh a process's habit against what a shootdown costs on this machine.
 *
 * Deferring a flush costs next to nothing, so it needs no weighing. Preparing a page
 * is different: latr clears it, and if the program does not use it, latr must also
 * read it through and free it. That work is wasted. If the program does use the page,
 * it is spared a fault, which costs at least as much as the waste would have.
 *
 * So laziness pays whenever half of the pages are used. Below that, it pays only if
 * the shootdown that a call saves costs more than the call is likely to waste. The same
 * test always applies to MADV_FREE, after which the kernel would have had no fault either.
 */
#include "base/latr.h"

#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <asm/cacheflush.h>

#include "core/policy.h"

/* A page that stays unused is cleared, read through twice and freed: about this many clears. */
#define WASTE		3
/* What a call saves apart from its IPIs, in the same unit, if its pages are used again. */
#define KERNEL_PATH	4
/* After so many misses in a row, only one call in RETRY tries, as trying costs a walk. */
#define MISSES		32U
#define RETRY		16U
/* The past counts as at least this many pages when a new outcome is averaged in. */
#define MEMORY		64U
/* One refused call in so many is lazy even so, to notice a change of habit. */
#define SAMPLE		128U
/* One flush moves the estimate by at most this factor, as its CPU may have been preempted. */
#define OUTLIER		8U

unsigned int latr_policy __read_mostly = LATR_AUTO;

/* In nanoseconds: clearing one page that no cache has, and a shootdown for each CPU that it interrupts. */
static unsigned int clear_cost, ipi_cost;

/* Other CPUs' TLB state is on lines that they write, so look at most once in a tick. */
struct latr_audience latr_policy_audience(struct mm_struct *mm, struct latr_habit *habit)
{
	unsigned long now = jiffies;

	if (READ_ONCE(habit->looked) != now) {
		WRITE_ONCE(habit->looked, now);
		/* Both fields are only estimates. */
		data_race(habit->audience = latr_tlb_audience(mm));
	}
	/* As above. */
	return data_race(habit->audience);
}

/* In nanoseconds, what the process's average call is likely to lose. Negative if it gains. */
static s64 likely_waste(const struct latr_habit *habit)
{
	int unused = READ_ONCE(habit->unused), used = LATR_ALL_PAGES - unused;
	s64 each_page = WASTE * unused + (habit->spares_no_fault ? used : -WASTE * used);
	s64 clears = each_page * READ_ONCE(habit->pages) / 16 - KERNEL_PATH * used;

	return clears * clear_cost / (int)LATR_ALL_PAGES;
}

static bool costs_more(struct latr_audience audience, s64 nanoseconds)
{
	return audience.isolated || (s64)audience.cpus * READ_ONCE(ipi_cost) >= nanoseconds;
}

/* Whether one shootdown of @mm is worth as much work as clearing so many pages. */
bool latr_policy_flush_outweighs(struct mm_struct *mm, unsigned int clears)
{
	return latr_policy_is_always(mm) || costs_more(latr_tlb_audience(mm), (s64)clears * clear_cost);
}

/* Refuse for @reason, except for one call in @sample. */
static enum latr_fallback refuse_most(struct latr_habit *habit, enum latr_fallback reason, unsigned int sample)
{
	unsigned int refused = READ_ONCE(habit->refused) + 1;

	WRITE_ONCE(habit->refused, refused);
	return refused % sample ? reason : LATR_GO_AHEAD;
}

enum latr_fallback latr_policy_weigh(struct mm_struct *mm, struct latr_habit *habit)
{
	s64 waste;

	if (latr_policy_is_always(mm))
		return LATR_GO_AHEAD;
	if (unlikely(READ_ONCE(habit->misses) >= MISSES))
		return refuse_most(habit, READ_ONCE(habit->missed_for), RETRY);
	if (likely(2 * READ_ONCE(habit->unused) <= LATR_ALL_PAGES && !habit->spares_no_fault))
		return LATR_GO_AHEAD;
	if (!READ_ONCE(habit->pages) && !habit->spares_no_fault)
		return LATR_FALLBACK_POLICY;
	waste = likely_waste(habit);
	if (waste <= 0 || costs_more(latr_policy_audience(mm, habit), waste))
		return LATR_GO_AHEAD;
	return refuse_most(habit, LATR_FALLBACK_POLICY, SAMPLE);
}

/* A process with a steady habit does not write here, so its threads can share the line. */
static void update(unsigned int *estimate, unsigned int value)
{
	if (READ_ONCE(*estimate) != value)
		WRITE_ONCE(*estimate, value);
}

/*
 * While laziness pays, the past counts as 16 calls, or one cold extent among many warm ones would end it.
 * Once it has ended, samples are so rare that one must be enough to bring it back.
 */
static unsigned int average_in(unsigned int unused, unsigned int pages, struct latr_outcome outcome)
{
	unsigned int heard = outcome.used + outcome.unused;
	/* Against a longer past, a small outcome would be lost in the rounding. */
	u64 past = pages < heard * LATR_ALL_PAGES / 4 ? pages : heard * LATR_ALL_PAGES / 4;

	if (2 * unused > LATR_ALL_PAGES || past < MEMORY)
		past = MEMORY;
	return (unused * past + outcome.unused * LATR_ALL_PAGES) / (past + heard);
}

void latr_policy_hear(struct latr_habit *habit, struct latr_outcome outcome)
{
	unsigned int pages = READ_ONCE(habit->pages);

	if (outcome.miss && READ_ONCE(habit->misses) < MISSES) {
		WRITE_ONCE(habit->missed_for, outcome.miss);
		WRITE_ONCE(habit->misses, READ_ONCE(habit->misses) + 1);
	}
	if (outcome.prepared) {
		update(&habit->misses, 0);
		update(&habit->pages, pages ? pages - pages / 16 + outcome.prepared : 16 * outcome.prepared);
	}
	if (outcome.used || outcome.unused)
		update(&habit->unused, average_in(READ_ONCE(habit->unused), pages, outcome));
}

/* latr_tlb_flush_mm(), which also teaches us what a shootdown costs under the present load. */
unsigned int latr_policy_timed_flush(struct mm_struct *mm)
{
	u64 start = local_clock(), cost;
	unsigned int ipis = latr_tlb_flush_mm(mm), known = READ_ONCE(ipi_cost);

	if (!ipis)
		return 0;
	cost = clamp_t(s64, local_clock() - start, 1, NSEC_PER_SEC) / ipis;
	cost = (3ULL * known + min_t(u64, cost, (u64)OUTLIER * known)) / 4;
	WRITE_ONCE(ipi_cost, clamp_t(u64, cost, 1, NSEC_PER_SEC));
	return ipis;
}

static void do_nothing(void *unused)
{
}

/*
 * Time the clearing of a page, and an IPI to a CPU that is not set apart. Each at its quickest. A page
 * that stays unused has left the caches by its release, so the pages that we time must have too.
 */
void latr_policy_calibrate(void)
{
	static char pages[4][PAGE_SIZE] __aligned(PAGE_SIZE);
	u64 clear = NSEC_PER_MSEC, ipi = NSEC_PER_MSEC, start;
	unsigned int tries, i;
	int other;

	for (tries = 0; tries < 8; tries++) {
		clflush_cache_range(pages, sizeof(pages));
		start = ktime_get_ns();
		for (i = 0; i < ARRAY_SIZE(pages); i++)
			clear_page(pages[i]);
		clear = min(clear, (ktime_get_ns() - start) / i);

		for_each_cpu_and(other, cpu_online_mask, housekeeping_cpumask(HK_TYPE_TICK)) {
			if (other == raw_smp_processor_id())
				continue;
			start = ktime_get_ns();
			if (!smp_call_function_single(other, do_nothing, NULL, true))
				ipi = min(ipi, ktime_get_ns() - start);
			break;
		}
	}
	clear_cost = clear ?: 1;
	ipi_cost = ipi ?: 1;
}
