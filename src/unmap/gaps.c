// SPDX-License-Identifier: GPL-2.0
/*
 * Bound what steering costs a process in mappings and page tables.
 *
 * The kernel puts a new mapping right below the last one, and merges the two into one VMA if it can.
 * Steering puts it below the quarantine instead. If the program keeps any part of that mapping, a gap
 * stays above it. The process may then have more VMAs, and those count against vm.max_map_count: the
 * two sides stay apart, and what fills the gap later may merge with neither.
 *
 * The sides of a wide gap also need page tables of their own, at most one at each of three levels.
 * So the bound on gaps keeps those under 1 MiB as well.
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

#include "compat/space.h"
#include "unmap/unmaps.h"

/* A process with a low limit gets only one of our mappings for so many of its own. */
#define LIMIT_PER_VMA	1024U
/* We promise 63. Any mapping may merge otherwise for having other neighbours, which no audit sees. */
#define MOST_VMAS	54U
/* The most that one answer can cost. */
#define VMAS_PER_GAP	2
/* A process with more VMAs is taken to have holes enough, without a search. */
#define MOST_SEARCHED	2048

static_assert(MOST_VMAS * 3 * PAGE_SIZE <= SZ_1M);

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

/*
 * The VMAs that the gap above @vma costs, which is the highest that is left of @answer. One that has been
 * filled still can: two VMAs that have each had a fault do not merge later.
 */
static unsigned int gap_cost(struct latr_answer *answer, struct vm_area_struct *vma)
{
	struct vm_area_struct *next = find_vma(vma->vm_mm, vma->vm_end);

	if (!next || vma->vm_end > answer->neighbour)
		return 0;
	answer->neighbour = max(answer->neighbour, next->vm_start);
	if (are_alike(vma, next) || are_alike(vma, find_vma(vma->vm_mm, answer->neighbour)))
		return VMAS_PER_GAP;
	/* Only a filling could have merged elsewhere, and one of a file hardly would. */
	if ((next->vm_start == vma->vm_end && (vma->vm_end == answer->neighbour || next->vm_file)) ||
	    !latr_guard(ANY_GAP))
		return 0;
	/* Its last piece can join anonymous memory below, be trimmed off that again, and so stay apart. */
	return vma->vm_file ? 1 : VMAS_PER_GAP;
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

/* Keep the answers that cost a VMA, if the process has at most @holes. Returns how many they cost. */
static unsigned int sift(struct latr_gaps *gaps, struct mm_struct *mm, unsigned int holes)
{
	struct vm_area_struct *counted = NULL;
	unsigned int i, kept = 0, vmas = 0;
	struct latr_answer dropped = {};

	sort(gaps->answers, gaps->nr, sizeof(*gaps->answers), compare_ends, NULL);
	for (i = 0; i < gaps->nr; i++) {
		struct latr_answer answer = gaps->answers[i];
		struct vm_area_struct *vma;
		unsigned int cost;

		/* What touches it from below gets its gap, once the rest of it is unmapped. */
		if (dropped.end >= answer.start)
			answer.start = min(answer.start, dropped.start);
		vma = latr_highest_vma(mm, answer.start, answer.end);
		cost = vma && vma != counted ? gap_cost(&answer, vma) : 0;
		if (cost) {
			counted = vma;
		} else if (vma && holes && !(kept && gaps->answers[kept - 1].end == answer.end)) {
			/* The same addresses may have been given out again, and then count once. */
			holes--;
			cost = 1;
		}
		if (cost)
			gaps->answers[kept++] = answer;
		dropped = cost ? (struct latr_answer){} : answer;
		vmas += cost;
	}
	latr_assert(gaps->nr <= MOST_VMAS);
	gaps->nr = kept;
	return vmas;
}

static bool has_list(struct latr_gaps *gaps, gfp_t gfp)
{
	if (!gaps->answers)
		gaps->answers = kmalloc_array(MOST_VMAS, sizeof(*gaps->answers), gfp);
	return gaps->answers;
}

/* For the self-test, which must not take a list without room for a hook that does not work. */
bool latr_gaps_reserve(struct latr_gaps *gaps)
{
	return has_list(gaps, GFP_KERNEL);
}

/* For the current process, which has reached its limit. Returns whether it may have more answers. */
bool latr_gaps_audit(struct latr_gaps *gaps)
{
	unsigned int most = most_vmas(), vmas = most, more;

	mmap_assert_write_locked(current->mm);
	if (gaps->used_up && time_before_eq(jiffies, gaps->audited))
		return false;
	if (has_list(gaps, GFP_NOWAIT | __GFP_NOWARN))
		vmas = sift(gaps, current->mm, UINT_MAX);
	/* The search for holes is worth it only for a process that keeps many answers. */
	if (gaps->nr && vmas > most / 2)
		vmas = sift(gaps, current->mm, count_holes(current->mm));
	more = (most - min(most, vmas)) / VMAS_PER_GAP;

	gaps->audited = jiffies;
	/* With little to spare, it would need an audit for every few mappings. */
	gaps->used_up = more <= most / VMAS_PER_GAP / 8;
	gaps->limit = gaps->used_up ? 0 : gaps->nr + more;
	return !gaps->used_up;
}

void latr_gaps_free(struct latr_gaps *gaps)
{
	kfree(gaps->answers);
}
