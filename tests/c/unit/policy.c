// SPDX-License-Identifier: GPL-2.0
/* The policy's integer arithmetic, against the same sums in floating point and at its extremes. */
#include "kernel.h"

#include <math.h>

/* Of the headers that the policy includes, it needs only this much. */
#define LATR_COMPAT_TLB_H
#define LATR_PART_H
#define LATR_SCOPE_H

enum latr_fallback { LATR_GO_AHEAD, LATR_NOT_OURS, LATR_FALLBACK_PAGE, LATR_FALLBACK_POLICY };

enum latr_policy { LATR_AUTO, LATR_ALWAYS, LATR_NO_POLICY };

struct latr_audience {
	unsigned int cpus;
	bool isolated;
};

struct latr_feature {
	bool on, opt_in, everywhere;
};

struct mm_struct {
	atomic_t mm_users;
	struct latr_audience audience;
	u64 flush_ns;
};

static struct {
	struct mm_struct *mm;
} *current;

static unsigned long jiffies;
static u64 clock_ns;
static long cold_pages;

#define latr_tlb_audience(mm)		((mm)->audience)
#define latr_tlb_has_company(mm)	((mm)->audience.cpus)
#define latr_tlb_flush_mm(mm)		(clock_ns += (mm)->flush_ns, (mm)->audience.cpus)
#define latr_in_scope(...)		true
#define latr_opted_in(...)		true
#define static_branch_unlikely(...)	false
#define latr_scope_policy(...)		LATR_NO_POLICY
#define in_ia32_syscall()		false
#define local_clock()			clock_ns
#define ktime_get_ns			local_clock
#define clflush_cache_range(start, bytes) ((void)(start), cold_pages = (bytes) / PAGE_SIZE)
#define clear_page(page)		((void)(page), clock_ns += cold_pages-- > 0 ? 100 : 10)
#define raw_smp_processor_id()		0
#define for_each_cpu_and(cpu, ...)	for ((cpu) = 0; (cpu) < 2; (cpu)++)
#define smp_call_function_single(cpu, function, ...) ((void)(cpu), (function)(NULL), clock_ns += 5000, 0)

#include "core/policy.c"

static struct mm_struct mm;

static bool is_lazy(struct latr_habit habit)
{
	jiffies++;
	return latr_policy_weigh(&mm, &habit) == LATR_GO_AHEAD;
}

/* The rule at the head of policy.c, in nanoseconds. */
static double expected_waste(const struct latr_habit *habit)
{
	double unused = habit->unused / 1024.0, used = 1 - unused, pages = habit->pages / 16.0;
	double each_page = WASTE * unused + (habit->spares_no_fault ? used : -WASTE * used);

	return (each_page * pages - KERNEL_PATH * used) * clear_cost;
}

static void check_random_habit(void)
{
	struct latr_habit habit = {
		.unused = below(LATR_ALL_PAGES + 1), .pages = 16 + below(16UL << below(19)),
		.spares_no_fault = below(2),
	};
	double waste, saving;

	clear_cost = 1 + below(1UL << below(21));
	ipi_cost = 1 + below(1UL << below(30));
	mm.audience = (struct latr_audience){ below(1UL << below(14)), !below(20) };
	waste = expected_waste(&habit);
	saving = (double)mm.audience.cpus * ipi_cost;

	CHECK(fabs(likely_waste(&habit) - waste) <= 1 + clear_cost / 1024.0);
	if (fabs(saving - waste) > 1 + clear_cost / 1024.0)
		CHECK(is_lazy(habit) == (mm.audience.isolated || saving > waste));
}

static int lazy_calls(struct latr_habit *habit, int calls)
{
	int lazy = 0;

	while (calls--)
		lazy += latr_policy_weigh(&mm, habit) == LATR_GO_AHEAD;
	return lazy;
}

static void hear_often(struct latr_habit *habit, struct latr_outcome outcome)
{
	for (int call = 0; call < 500; call++) {
		latr_policy_hear(habit, outcome);
		CHECK(habit->unused <= LATR_ALL_PAGES);
	}
}

static void check_habit_follows_the_program(unsigned int pages)
{
	struct latr_habit habit = {};

	mm.audience = (struct latr_audience){};
	hear_often(&habit, (struct latr_outcome){ .prepared = pages, .unused = pages });
	CHECK(habit.pages / 16 == pages && habit.unused > 0.9 * LATR_ALL_PAGES);
	CHECK(lazy_calls(&habit, 10 * SAMPLE) == 10);

	hear_often(&habit, (struct latr_outcome){ .prepared = 1, .used = pages });
	CHECK(habit.pages / 16 == 1 && !habit.unused);
	CHECK(lazy_calls(&habit, SAMPLE) == SAMPLE);

	hear_often(&habit, (struct latr_outcome){ .miss = LATR_FALLBACK_PAGE });
	CHECK(lazy_calls(&habit, 10 * RETRY) == 10);
	CHECK(latr_policy_weigh(&mm, &habit) == LATR_FALLBACK_PAGE);
	latr_policy_hear(&habit, (struct latr_outcome){ .prepared = 1 });
	CHECK(lazy_calls(&habit, RETRY) == RETRY);
}

/* As an allocator that takes most extents back, and leaves every tenth. */
static void check_cold_extent_ends_nothing(void)
{
	struct latr_habit habit = {};

	mm.audience = (struct latr_audience){};
	for (int call = 1; call < 1000; call++) {
		latr_policy_hear(&habit, (struct latr_outcome){ .prepared = 256 });
		latr_policy_hear(&habit, call % 10 ? (struct latr_outcome){ .used = 256 } :
						     (struct latr_outcome){ .unused = 256 });
		CHECK(is_lazy(habit));
	}
}

/* A release tells of a large purge in small pieces. */
static void check_waste_in_pieces_ends_laziness(void)
{
	struct latr_habit habit = {};

	latr_policy_hear(&habit, (struct latr_outcome){ .prepared = 4096 });
	hear_often(&habit, (struct latr_outcome){ .unused = 1 });
	CHECK(!is_lazy(habit));
}

static void check_price_follows_the_flushes(void)
{
	latr_policy_calibrate();
	CHECK(clear_cost == 100 && ipi_cost == 5000);
	mm.audience = (struct latr_audience){ 4 };
	CHECK(latr_policy_flush_outweighs(&mm, 200) && !latr_policy_flush_outweighs(&mm, 201));

	/* One flush whose CPU was preempted for an hour. */
	mm.flush_ns = 3600 * NSEC_PER_SEC;
	latr_policy_timed_flush(&mm);
	CHECK(ipi_cost > 5000 && ipi_cost < 3 * 5000);

	mm.flush_ns = 4 * 700;
	for (int flush = 0; flush < 50; flush++)
		latr_policy_timed_flush(&mm);
	CHECK(ipi_cost == 700);

	mm.flush_ns = 0;
	for (int flush = 0; flush < 50; flush++)
		latr_policy_timed_flush(&mm);
	CHECK(ipi_cost == 1);
}

int main(void)
{
	for (int round = 0; round < 200000; round++)
		check_random_habit();
	check_price_follows_the_flushes();
	check_cold_extent_ends_nothing();
	check_waste_in_pieces_ends_laziness();
	/* Up to a purge of 1 GiB. */
	for (unsigned int pages = 2; pages <= 1 << 18; pages *= 2)
		check_habit_follows_the_program(pages);

	latr_policy = LATR_ALWAYS;
	CHECK(is_lazy((struct latr_habit){ .unused = LATR_ALL_PAGES, .pages = 1 << 20, .misses = MISSES }));
	return 0;
}
