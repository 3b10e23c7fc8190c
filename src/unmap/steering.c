// SPDX-License-Identifier: GPL-2.0
/*
 * Steering makes mmap() pick addresses outside the quarantine.
 *
 * The kernel would hand out the very range that was just unmapped, and a backstop would
 * then have to flush. Steering is only there for speed: the backstops keep stale
 * translations from doing harm, whatever address is picked.
 */
#include "base/latr.h"

#include <linux/slab.h>
#include <linux/sort.h>

#include "compat/compat.h"
#include "compat/space.h"
#include "unmap/unmaps.h"

/*
 * Carry on just below the last answer, so that one search is enough and
 * mappings stay close together. Each expiry wraps around to the top.
 */
static bool resume_search(struct latr_quarantine *quarantine, struct vm_unmapped_area_info *search)
{
	const struct latr_range *range;

	if (!quarantine->clear.end || quarantine->clear_limit != search->high_limit)
		return false;
	search->high_limit = quarantine->clear.end;
	while ((range = latr_quarantine_find(quarantine, search->high_limit - 1, search->high_limit)))
		search->high_limit = range->start;
	return true;
}

/*
 * A resumed search nearly always ends at its very top. One lookup shows that,
 * without a search. Anything with rules of its own is left to the
 * kernel: alignment, guard gaps, and the lowest addresses.
 */
static __always_inline bool take_top(struct latr_answer *answer,
				     const struct vm_unmapped_area_info *search, unsigned long top)
{
	unsigned long start = top - search->length;

	if (search->align_mask || latr_start_gap(search) || start < SZ_1G)
		return false;
	*answer = (struct latr_answer){ start, top, latr_vacant_until(current->mm, start, top) };
	return answer->neighbour;
}

/* The answer, if that lies right at the end of what is known to be clear. */
static bool take_next(struct latr_answer *answer, const struct latr_quarantine *quarantine,
		      const struct vm_unmapped_area_info *info)
{
	unsigned long top = quarantine->clear.end;

	return quarantine->clear_limit == info->high_limit &&
	       max(quarantine->clear.start, info->low_limit) + info->length <= top &&
	       !latr_quarantine_may_expire(quarantine) && take_top(answer, info, top);
}

/* Let the kernel make @search in place of its own. */
static bool ask_kernel(struct latr_answer *answer, struct latr_area_search *call,
		       struct vm_unmapped_area_info *search)
{
	struct vm_unmapped_area_info *own = call->info;
	struct vm_area_struct *above;
	unsigned long start;

	call->info = search;
	start = latr_proceed(area_search, call);
	call->info = own;
	if (IS_ERR_VALUE(start))
		return false;
	above = find_vma(current->mm, start);
	*answer = (struct latr_answer){ start, start + search->length, above ? above->vm_start : 0 };
	return true;
}

/* The best free area outside the quarantine. Each range costs at most one retry. */
static noinline bool search_around(struct latr_answer *answer, struct latr_quarantine *quarantine,
				   struct latr_area_search *call)
{
	const struct vm_unmapped_area_info *info = call->info;
	struct vm_unmapped_area_info search = *info;
	bool resumed;

	latr_quarantine_expire(quarantine);
	if (latr_quarantine_empty(quarantine))
		return false;
	resumed = resume_search(quarantine, &search);
	while (search.low_limit < search.high_limit &&
	       search.high_limit - search.low_limit >= search.length) {
		const struct latr_range *range;

		if (!(resumed && take_top(answer, &search, search.high_limit)) &&
		    !ask_kernel(answer, call, &search))
			break;
		range = latr_quarantine_find(quarantine, answer->start, answer->end);
		if (!range) {
			latr_quarantine_note_clear(quarantine, answer->end);
			quarantine->clear_limit = info->high_limit;
			return true;
		}
		search.high_limit = range->start;
	}
	return false;
}

static unsigned long steer(struct latr_area_search *call)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	struct latr_answer answer LATR_UNINITIALIZED;

	if (likely(latr_gaps_allow_another(&unmaps->gaps)) &&
	    (likely(take_next(&answer, &unmaps->quarantine, call->info)) ||
	     search_around(&answer, &unmaps->quarantine, call))) {
		latr_gaps_note_answer(&unmaps->gaps, answer);
		latr_count(LATR_STEERED);
		return answer.start;
	}
	/* If the kernel's answer is in quarantine, a backstop will flush. */
	return latr_proceed(area_search, call);
}

/*
 * In a 32-bit address space, one gap can leave no room for a large mapping. In the legacy layout,
 * which grows upwards, the gaps would lie where the audit below does not look.
 */
static bool needs_steering(const struct latr_area_search *call)
{
	const struct vm_unmapped_area_info *info = call->info;

	return latr_unmaps_quarantined(current->mm) && latr_guard(STEER) &&
	       (info->flags & VM_UNMAPPED_AREA_TOPDOWN) &&
	       (info->high_limit > SZ_4G || !latr_guard(SMALL_SPACE));
}

struct latr_subscriber latr_steering_subscribers[] = { LATR_HANDLE(area_search, needs_steering, steer), {} };

/*
 * The gaps: bound what steering costs a process in mappings and page tables.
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
