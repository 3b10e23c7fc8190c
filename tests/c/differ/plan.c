// SPDX-License-Identifier: GPL-2.0
/*
 * Turn a seed into a plan.
 *
 * If every plan drew evenly from all calls, few would get far into any one state, and the calls
 * that make latr let go would hide what it holds. So each plan has only a few families of calls,
 * with weights of its own. Its steps come in bursts, most of which keep to one family. Some bursts
 * repeat exactly, as the loops of a program do.
 */
#include "differ.h"

struct plan plan;
static uint64_t state;

#define MOST_FAMILIES 4
/* Enough rounds for a page table in each to exceed what steering may cost. */
#define LONG_LOOP 320

struct call {
	void (*make)(void);
	int weight;
};

/* The first call of a family makes something for the others to work on. */
static const struct call basic_calls[] = {
	{ map_anonymous, 3 }, { remove_mapping, 5 }, { update_some, 3 }, { read_some, 4 },
	{ write_some, 4 }, { nap, 1 }, {}
};

static const struct call huge_calls[] = {
	{ map_huge, 1 }, { trim, 4 }, { remove_mapping, 2 }, { advise_size, 1 }, { collapse, 1 },
	{ update_some, 1 }, { free_lazily, 4 }, { page_out, 1 }, { move_by_userfaultfd, 1 }, {}
};

static const struct call advice_calls[] = {
	{ map_anonymous, 1 }, { update_some, 2 }, { read_some, 2 }, { free_lazily, 3 }, { purge, 3 },
	{ page_out, 1 }, { make_cold, 1 }, { populate, 1 }, { look_at_pages, 2 }, {}
};

static const struct call file_calls[] = {
	{ rewrite, 6 }, { view_file, 6 }, { map_file, 2 }, { truncate_file, 2 }, { punch_hole, 1 },
	{ seal, 1 }, { write_back, 1 }, { update_some, 1 }, { remove_mapping, 1 }, {}
};

static const struct call reshape_calls[] = {
	{ map_anonymous, 1 }, { protect, 3 }, { remap, 3 }, { replace, 2 }, { lock_for_a_moment, 1 },
	{ purge, 2 }, { update_some, 2 }, { read_some, 2 }, {}
};

static const struct call heap_calls[] = { { use_scratch, 1 }, { keep, 4 }, {} };

static const struct call sharing_calls[] = {
	{ map_anonymous, 1 }, { read_some, 3 }, { use_futex, 3 }, { fork_child, 1 }, { splice_pages, 2 },
	{ move_to_node, 1 }, { move_by_userfaultfd, 1 }, { look_at_pages, 2 }, {}
};

static const struct call cgroup_calls[] = {
	{ map_table, 1 }, { change_cgroup, 6 }, { read_all, 6 }, { write_some, 1 }, { map_buffer, 2 },
	{ remove_mapping, 1 }, { reclaim, 1 }, {}
};

static const struct call look_calls[] = {
	{ look_at_pages, 5 }, { look_at_process, 1 }, { read_some, 2 }, { remove_mapping, 1 }, {}
};

/* What a plan draws its families from, by whether it has limits. */
static const struct call *const families[][12] = {
	{
		huge_calls, huge_calls, huge_calls, advice_calls, advice_calls, file_calls,
		reshape_calls, heap_calls, heap_calls, sharing_calls, cgroup_calls, look_calls,
	}, {
		file_calls, file_calls, file_calls, cgroup_calls, cgroup_calls, cgroup_calls,
		huge_calls, advice_calls, reshape_calls, heap_calls, sharing_calls, look_calls,
	},
};

/* A family in one plan. Each call has as many tickets as its weight there. */
struct lottery {
	const struct call *family;
	int nr;
	const struct call *tickets[64];
};

void draw_from(uint64_t random)
{
	state = random;
}

/* SplitMix64. */
static uint64_t draw(void)
{
	uint64_t bits = state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

long below(long bound)
{
	return draw() % bound;
}

long between(long least, long most)
{
	return least + below(most - least + 1);
}

bool one_in(long odds)
{
	return !below(odds);
}

/* A limit shows only what is larger than the kernel's own batches of charges. */
long some_pages(void)
{
	if (plan.memory != ROOMY && !one_in(4))
		return between(HUGE_PAGES / 2, HUGE_PAGES);
	return between(1, ONE_OF(4, 32, 32, 256));
}

static void fill(struct lottery *lottery, const struct call *family)
{
	*lottery = (struct lottery){ family, 1, { family } };
	for (const struct call *call = family; call->weight; call++)
		for (int i = call->weight * ONE_OF(0, 1, 1, 1, 2, 2); i; i--)
			lottery->tickets[lottery->nr++] = call;
}

/* Another thread of the same process, or with @roam of any. */
static int next_seat(int seat, bool roam)
{
	int process = roam ? below(plan.processes) : seat / 2;

	return 2 * process + below(plan.threads[process]);
}

/* Add a burst to the @nr steps so far, and return how many there are then. */
static int add_burst(int nr, const struct lottery *lotteries, int nr_lotteries)
{
	const struct lottery *theme = &lotteries[below(nr_lotteries)];
	/* Only a heap has something new to show after many rounds. */
	bool long_loop = theme->family == heap_calls && nr < LONG_LOOP && one_in(2);
	int length = between(2, long_loop ? 3 : 10), rounds = long_loop ? LONG_LOOP : ONE_OF(1, 1, 1, 2, 3);
	bool mixed = !long_loop && one_in(3), roam = !long_loop && one_in(3);
	int seat = next_seat(nr ? plan.steps[nr - 1].seat : 0, one_in(3));

	for (int i = 0; i < length * rounds && nr < MOST_STEPS; i++, nr++) {
		const struct lottery *lottery = mixed ? &lotteries[below(nr_lotteries)] : theme;
		struct step *step = &plan.steps[nr];

		if (i >= length) {
			*step = step[-length];
			continue;
		}
		if (roam || one_in(8))
			seat = next_seat(seat, roam);
		step->seat = seat;
		step->unmetered = long_loop;
		step->make = !i && !one_in(3) ? lottery->family->make :
						lottery->tickets[below(lottery->nr)]->make;
		step->random = draw();
	}
	return nr;
}

void make_plan(long seed)
{
	struct lottery lotteries[MOST_FAMILIES];
	int nr_lotteries;

	draw_from(seed);
	plan.seed = seed;
	plan.memory = ONE_OF(ROOMY, ROOMY, ROOMY, ROOMY, TIGHT, TIGHT, TIGHT, TIGHT, SWAPPING);
	plan.scene = ONE_OF(1, 4, 8, 16, 16, MOST_TURNS);
	plan.small_huge_pages = one_in(4);
	plan.processes = between(plan.memory == TIGHT ? 2 : 1, MOST_PROCESSES);
	for (int process = 0; process < plan.processes; process++) {
		plan.threads[process] = process && one_in(2) ? 1 : 2;
		plan.warms_up[process] = !one_in(4);
	}

	nr_lotteries = between(2, MOST_FAMILIES);
	fill(&lotteries[0], basic_calls);
	plan.builds_heap = false;
	for (int i = 1; i < nr_lotteries; i++) {
		fill(&lotteries[i], families[plan.memory != ROOMY][below(ARRAY_SIZE(*families))]);
		plan.builds_heap |= lotteries[i].family == heap_calls;
	}
	for (int nr = 0; nr < MOST_STEPS;)
		nr = add_burst(nr, lotteries, nr_lotteries);
}
