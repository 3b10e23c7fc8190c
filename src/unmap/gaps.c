// SPDX-License-Identifier: GPL-2.0
/*
 * Bound what steering costs a process in mappings and page tables.
 *
 * The kernel puts a new mapping right below the last one, and merges the two into one VMA if it can.
 * Steering puts it below the quarantine instead. If the program keeps any part of that mapping, a gap
 * stays above it. The process may then have more VMAs, and those count against vm.max_map_count.
 * Merging or not, the two sides of a wide gap also need page tables of their own.
 *
 * A mapping that has no gap can cost a VMA too, as the kernel might have closed a hole with it. So each
 * counts as one, for as long as the process has a hole for it between two VMAs that could merge.
 *
 * We cannot know what a program will keep. So we note the whole range of each answer, and take it to
 * cost the most that it could. When that would be too much, an audit looks at what is left of each.
 * If it is still too much, steering stops until that changes.
 */
#include "base/latr.h"

#include <linux/slab.h>
#include <linux/sort.h>

#include "compat/mm/vmas.h"
#include "unmap/gaps.h"
#include "unmap/pieces.h"

/* A process with a low limit gets only one of our mappings for so many of its own. */
#define LIMIT_PER_VMA	1024U
/* We promise 63. Any mapping may merge otherwise for having other neighbours, which no audit sees. */
#define MOST_VMAS	54U
/* What fills a gap later may merge with neither side. */
#define VMAS_PER_GAP	2
#define MOST_TABLES	SZ_1M
/* A PTE table, a PMD table and a PUD table. */
#define WIDEST_GAP	(3 * PAGE_SIZE)
#define LEAST_ROOM	16U
/* This bounds an audit, however narrow the gaps. */
#define MOST_ROOM	256U
/* A process with more VMAs is taken to have holes enough, without a search. */
#define MOST_SEARCHED	2048

LATR_DATA(sysctl_max_map_count);

struct latr_symbol *const latr_gap_symbols[] = { &latr_symbol(sysctl_max_map_count), NULL };

static unsigned int most_vmas(void)
{
	unsigned int limit = READ_ONCE(*(int *)latr_symbol(sysctl_max_map_count).address);

	return clamp_t(unsigned int, limit / LIMIT_PER_VMA, VMAS_PER_GAP, MOST_VMAS);
}

/* Whether the two might be one VMA, had they been neighbours from the start. */
static bool are_alike(const struct vm_area_struct *vma, const struct vm_area_struct *above)
{
	return above && above->vm_file == vma->vm_file &&
	       (!vma->vm_file || above->vm_pgoff == vma->vm_pgoff + PHYS_PFN(vma->vm_end - vma->vm_start)) &&
	       !((vma->vm_flags ^ above->vm_flags) & ~VM_SOFTDIRTY);
}

/* In bytes. At each level, the gap takes its share of one table, and at most all of it. */
static unsigned long tables_for(unsigned long gap)
{
	unsigned long bytes = 0, span;

	for (span = PMD_SIZE; span <= P4D_SIZE && latr_guard(GAP_TABLES); span *= PTRS_PER_PTE)
		bytes += DIV_ROUND_UP(min(gap, span), span / PAGE_SIZE);
	return bytes;
}

/**
 * struct cost - what the answers of a process cost
 * @gaps: their gaps that keep two VMAs apart
 * @holes: the VMAs that the other answers might have joined
 * @tables: in bytes
 */
struct cost {
	unsigned int gaps, holes;
	unsigned long tables;
};

static long vmas_of(struct cost cost)
{
	return VMAS_PER_GAP * cost.gaps + cost.holes;
}

/*
 * Whether the gap above @vma, which is the highest that is left of @answer, costs a VMA. One that has
 * been filled still can: the filling may be of another kind, and two VMAs that have each had a fault
 * do not merge later. Across an open one, mprotect() could make any anonymous memory alike. That is
 * not to be expected of an answer that the program has split, as into a stack and its guard.
 */
static bool keeps_apart(struct latr_answer *answer, struct vm_area_struct *vma,
			struct vm_area_struct *next)
{
	if (are_alike(vma, find_vma(vma->vm_mm, answer->neighbour)))
		return true;
	if (are_alike(vma, next)) {
		answer->neighbour = next->vm_start;
		return true;
	}
	return next->vm_start > vma->vm_end && vma->vm_start <= answer->start && !vma->vm_file &&
	       !next->vm_file && latr_guard(ANY_PROTECTION);
}

/* Add what that gap costs, if there is one. */
static void add_gap(struct cost *cost, struct latr_answer *answer, struct vm_area_struct *vma)
{
	struct vm_area_struct *next = find_vma(vma->vm_mm, vma->vm_end);

	if (!next || vma->vm_end > answer->neighbour)
		return;
	cost->gaps += keeps_apart(answer, vma, next);
	cost->tables += tables_for(next->vm_start - vma->vm_end);
}

static unsigned int count_holes(struct mm_struct *mm)
{
	struct vm_area_struct *vma, *below = NULL;
	unsigned int holes = 0;

	if (mm->map_count > MOST_SEARCHED)
		return UINT_MAX;
	latr_for_each_vma(vma, mm) {
		holes += below && below->vm_end < vma->vm_start && are_alike(below, vma);
		below = vma;
	}
	return latr_guard(HOLES) ? holes : 0;
}

static int compare_ends(const void *left, const void *right)
{
	const struct latr_answer *a = left, *b = right;

	return (a->end > b->end) - (a->end < b->end);
}

/* Keep the answers that cost something, if the process has at most @holes that steering did not make. */
static struct cost sift(struct latr_gaps *gaps, struct mm_struct *mm, unsigned int holes)
{
	struct vm_area_struct *counted = NULL;
	struct latr_answer dropped = {};
	unsigned int i, kept = 0;
	struct cost cost = {};

	sort(gaps->answers, gaps->nr, sizeof(*gaps->answers), compare_ends, NULL);
	for (i = 0; i < gaps->nr; i++) {
		struct latr_answer answer = gaps->answers[i];
		const struct cost before = cost;
		struct vm_area_struct *vma;
		bool keep;

		/* What touches it from below gets its gap, once the rest of it is unmapped. */
		if (dropped.end >= answer.start)
			answer.start = min(answer.start, dropped.start);
		vma = latr_highest_vma(mm, answer.start, answer.end);
		if (vma && vma != counted)
			add_gap(&cost, &answer, vma);
		keep = cost.gaps != before.gaps || cost.tables != before.tables;
		counted = keep ? vma : counted;
		/* The same addresses may have been given out again. */
		if (vma && cost.gaps == before.gaps && cost.holes < holes &&
		    !(kept && gaps->answers[kept - 1].end == answer.end)) {
			cost.holes++;
			keep = true;
		}
		if (keep)
			gaps->answers[kept++] = answer;
		dropped = keep ? (struct latr_answer){} : answer;
	}
	gaps->nr = kept;
	return cost;
}

static void grow(struct latr_gaps *gaps, gfp_t gfp)
{
	unsigned int room = min_t(unsigned int, roundup_pow_of_two(gaps->nr + LEAST_ROOM), MOST_ROOM);
	struct latr_answer *answers;

	if (room <= gaps->room)
		return;
	answers = krealloc_array(gaps->answers, room, sizeof(*answers), gfp);
	if (answers) {
		gaps->answers = answers;
		gaps->room = room;
	}
}

/* For the self-test, which must not take a list without room for a hook that does not work. */
bool latr_gaps_reserve(struct latr_gaps *gaps)
{
	grow(gaps, GFP_KERNEL);
	return gaps->room;
}

/* For the current process, which has reached its limit. Returns whether it may have more answers. */
bool latr_gaps_audit(struct latr_gaps *gaps)
{
	long vmas = most_vmas(), more;
	struct cost cost;

	mmap_assert_write_locked(current->mm);
	if (gaps->used_up && time_before_eq(jiffies, gaps->audited))
		return false;
	/* The search for holes is worth it only for a process that keeps many answers. */
	cost = sift(gaps, current->mm, UINT_MAX);
	if (cost.holes && vmas_of(cost) > vmas / 2) {
		unsigned int holes = count_holes(current->mm);

		cost = sift(gaps, current->mm, holes - min(holes, cost.gaps));
	}
	grow(gaps, GFP_NOWAIT | __GFP_NOWARN);
	more = min3((vmas - vmas_of(cost)) / VMAS_PER_GAP,
		    (long)(MOST_TABLES - cost.tables) / (long)WIDEST_GAP, (long)(gaps->room - gaps->nr));

	gaps->audited = jiffies;
	/* With little to spare, it would need an audit for every few mappings. */
	gaps->used_up = more <= vmas / VMAS_PER_GAP / 8;
	gaps->limit = gaps->used_up ? 0 : gaps->nr + more;
	return !gaps->used_up;
}

void latr_gaps_free(struct latr_gaps *gaps)
{
	kfree(gaps->answers);
}
