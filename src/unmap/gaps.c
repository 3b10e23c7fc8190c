// SPDX-License-Identifier: GPL-2.0
/*
 * Keep steering from using up a process's mappings.
 *
 * The kernel puts a new mapping right below the last one, and merges the two into one VMA
 * if it can. Steering puts it below the quarantine instead. If the program keeps that
 * mapping, a gap stays above it, and the process has one VMA more than it would have had.
 * VMAs count against vm.max_map_count.
 *
 * We cannot know which mappings a program will keep. So we note each steered one, and
 * when the list is full, an audit drops those that are gone or whose gap has been filled.
 * If the list stays full, steering stops until that changes. It has room for one entry
 * for every 1,024 VMAs that a process may have.
 */
#include "base/latr.h"

#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "unmap/gaps.h"
#include "unmap/pieces.h"

#define VMAS_PER_GAP	1024U
#define FIRST_ROOM	8U
/* This bounds an audit, whatever the limit. */
#define MOST_ROOM	2048U

LATR_DATA(sysctl_max_map_count);

struct latr_symbol *const latr_gap_symbols[] = { &latr_symbol(sysctl_max_map_count), NULL };

static unsigned int allowance(void)
{
	unsigned int limit = READ_ONCE(*(int *)latr_symbol(sysctl_max_map_count).address);

	return clamp(limit / VMAS_PER_GAP, 1U, MOST_ROOM);
}

/* Whether a VMA ends at @end, and only a gap keeps it from the next. */
static bool has_gap(struct mm_struct *mm, unsigned long end)
{
	struct vm_area_struct *vma = vma_lookup(mm, end - 1), *next;

	if (!vma || vma->vm_end != end)
		return false;
	next = find_vma(mm, end);
	return next && next->vm_start > end && next->vm_file == vma->vm_file &&
	       (!vma->vm_file || next->vm_pgoff == vma->vm_pgoff + vma_pages(vma)) &&
	       !((vma->vm_flags ^ next->vm_flags) & ~VM_SOFTDIRTY);
}

static int compare(const void *left, const void *right)
{
	unsigned long a = *(const unsigned long *)left, b = *(const unsigned long *)right;

	return (a > b) - (a < b);
}

static void grow(struct latr_gaps *gaps, gfp_t gfp)
{
	unsigned int room = min(max(2 * gaps->room, FIRST_ROOM), allowance());
	unsigned long *ends;

	if (room <= gaps->room)
		return;
	ends = krealloc_array(gaps->ends, room, sizeof(*ends), gfp);
	if (ends) {
		gaps->ends = ends;
		gaps->room = room;
	}
}

/* For the self-test, which must not take a list without room for a hook that does not work. */
bool latr_gaps_reserve(struct latr_gaps *gaps)
{
	grow(gaps, GFP_KERNEL);
	return gaps->room;
}

/* Make room in a full list of the current process. Returns whether there is any. */
bool latr_gaps_audit(struct latr_gaps *gaps)
{
	unsigned int i, kept = 0;

	mmap_assert_write_locked(current->mm);
	if (gaps->used_up && time_before_eq(jiffies, gaps->audited))
		return false;
	sort(gaps->ends, gaps->nr, sizeof(*gaps->ends), compare, NULL);
	for (i = 0; i < gaps->nr; i++)
		if ((!kept || gaps->ends[i] != gaps->ends[kept - 1]) && has_gap(current->mm, gaps->ends[i]))
			gaps->ends[kept++] = gaps->ends[i];
	gaps->nr = kept;
	if (2 * kept >= gaps->room)
		grow(gaps, GFP_NOWAIT | __GFP_NOWARN);

	gaps->audited = jiffies;
	/* A list that is nearly full would need an audit for every few mappings. */
	gaps->used_up = gaps->nr + gaps->room / 8 >= gaps->room;
	if (gaps->used_up)
		gaps->room = gaps->nr;
	return !gaps->used_up;
}

void latr_gaps_free(struct latr_gaps *gaps)
{
	kfree(gaps->ends);
}
