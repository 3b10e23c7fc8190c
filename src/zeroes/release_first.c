// SPDX-License-Identifier: GPL-2.0
/*
 * Release retained pages before anything can tell them from what the kernel would have had,
 * change their state, or carry them out of the release's reach.
 *
 * These events are over once they return. watchers.c has those that change
 * a process for good. docs/design.md goes through every interface that reads or sets the state
 * of a page, and says what covers it.
 */
#include "base/latr.h"

#include <linux/ptrace.h>
#include <linux/sched/mm.h>

#include "hooks/syscall.h"
#include "zeroes/table.h"

LATR_IMPORT(ptrace_may_access, bool, struct task_struct *, unsigned int);

struct latr_symbol *const latr_release_first_symbols[] = { &latr_symbol(ptrace_may_access), NULL };

static bool walk_concerns_us(const struct latr_walk *walk)
{
	switch (walk->purpose) {
	case LATR_WALK_FREES:
		return (atomic_read(&walk->mm->mm_users) > 1 || latr_mm_retains(walk->mm)) &&
		       latr_guard(LAZY_FREE);
	case LATR_WALK_TRACKS:
		return latr_guard(CLEAR_REFS);
	case LATR_WALK_LOCKS:
		return latr_mm_retains(walk->mm) && latr_guard(MLOCK);
	default:
		return latr_mm_retains(walk->mm) && latr_guard(LOOK);
	}
}

/*
 * Reclaim discards a lazy-free page unless its PTE is dirty, and a device that writes to a
 * pinned page dirties none. So MADV_FREE must not mark a retained page, not even one that
 * another thread retains meanwhile: hence the pause.
 */
static int release_then_walk(struct latr_walk *walk)
{
	int result;

	latr_pause(walk->mm);
	if (walk->purpose == LATR_WALK_TRACKS)
		latr_watch(walk->mm);
	else if (walk->purpose == LATR_WALK_FREES)
		latr_release_range(walk->mm, walk->start, walk->end);
	else
		latr_release_process(walk->mm);
	result = latr_proceed(walk, walk);
	latr_resume(walk->mm);
	return result;
}

static void release_space(const struct latr_on_space *space)
{
	latr_release_process(space->mm);
}

/* The VMA's lock keeps out a new claim, here and for mremap(). */
static bool fork_needs_release(const struct latr_on_space *parent)
{
	return latr_mm_retains(parent->mm) && latr_guard(FORK);
}

/* A chunk names its pages by address. */
static bool remap_needs_release(const struct latr_on_space *space)
{
	return latr_mm_retains(space->mm) && latr_guard(MOVE);
}

/* A core file has a hole for a missing page or the zero page, and RLIMIT_CORE counts only the rest. */
static bool dump_needs_release(const struct latr_on_space *space)
{
	return latr_mm_retains(space->mm) && latr_guard(CORE_DUMP);
}

/* move_pages() says which pages are missing, and where the others are. */
static bool query_needs_release(const struct latr_on_process *process)
{
	return (process->pid || latr_mm_retains(current->mm)) && latr_guard(LOOK);
}

static void before_query(const struct latr_on_process *process)
{
	struct task_struct *task = latr_task_named(process->pid);
	struct mm_struct *mm = task ? get_task_mm(task) : NULL;

	if (mm && latr_mm_retains(mm) && latr_call(ptrace_may_access)(task, PTRACE_MODE_READ_REALCREDS))
		latr_release_process(mm);
	if (mm)
		mmput(mm);
	if (task)
		put_task_struct(task);
}

/* A page that the program has asked for must not vanish in a later release. */
static bool populating_needs_release(const struct latr_on_range *range)
{
	return latr_may_retain_in(range->mm, range->start, range->end) && latr_guard(POPULATE);
}

static void before_populating(const struct latr_on_range *range)
{
	latr_release_range(range->mm, range->start, range->end);
}

/* The collapse counts the missing pages again, and gives up if there are too many. */
static bool collapse_needs_release(const struct latr_on_range *range)
{
	return latr_range_may_be_retained(range->start, range->end);
}

/* khugepaged is no user of the address space, and may hold the lock that its exit takes. */
static void before_collapse(const struct latr_on_range *range)
{
	if (mmget_not_zero(range->mm)) {
		latr_release_range(range->mm, range->start, range->end);
		mmput_async(range->mm);
	}
}

static bool swap_may_meet_one(const struct latr_swap_entry *entry)
{
	return folio_test_anon(entry->folio) && !folio_test_large(entry->folio) &&
	       latr_index_may_be_retained(entry->folio->index) && latr_guard(NO_SWAP);
}

/*
 * A release cannot see into swap, so a retained page that went there would stay for good.
 * Reclaim keeps a page for which swap has no place, and the release soon frees it.
 */
static long keep_out_of_swap(struct latr_swap_entry *entry)
{
	entry->refused = latr_page_is_zero(&entry->folio->page) && latr_folio_is_retained(entry->folio);
	return latr_proceed(swap_entry, entry);
}

/*
 * A pipe, a socket or a device that takes a missing page for reading gets the shared zero page,
 * and never sees a later store. One that pins a missing page for writing gets a new, dirty one. A
 * retained page would differ in both, and its release could not free it while they hold it.
 *
 * A short write, as by O_DIRECT or a shared futex, needs no release: it only puts the page to use.
 * But it must leave a mark even if it changes no byte, or the release would map the zero page again.
 */
static bool is_short_write(unsigned int flags)
{
	return (flags & (FOLL_WRITE | FOLL_LONGTERM)) == FOLL_WRITE;
}

static bool taking_concerns_us(const struct latr_taking *taking)
{
	return latr_may_retain_in(taking->mm, taking->start, taking->end) && latr_guard(TAKE);
}

static bool pinning_needs_release(const struct latr_taking *taking)
{
	return !is_short_write(taking->flags) && taking_concerns_us(taking);
}

static void release_taken(const struct latr_taking *taking)
{
	latr_release_range(taking->mm, taking->start, taking->end);
}

/* A write fault would have left each of these dirty. One that is lazy-free takes no such fault. */
static void mark_written(struct page **pages, int nr)
{
	while (nr-- > 0 && latr_guard(TAKEN_TO_WRITE)) {
		struct folio *folio = page_folio(pages[nr]);

		if (folio_test_anon(folio) && folio_test_swapbacked(folio) && !folio_test_dirty(folio))
			folio_set_dirty(folio);
	}
}

/* The fast way dirties nothing by itself. */
static int release_then_take(struct latr_taking *taking)
{
	int taken;

	if (!is_short_write(taking->flags))
		release_taken(taking);
	taken = latr_proceed(fast_taking, taking);
	if (taking->flags & FOLL_WRITE)
		mark_written(taking->pages, taken);
	return taken;
}

struct latr_subscriber latr_release_first_subscribers[] = {
	LATR_HANDLE(walk, walk_concerns_us, release_then_walk),
	LATR_HANDLE(fork, fork_needs_release, release_space),
	LATR_HANDLE(remap, remap_needs_release, release_space),
	LATR_HANDLE(core_dump, dump_needs_release, release_space),
	LATR_HANDLE(page_query, query_needs_release, before_query),
	LATR_HANDLE(populate, populating_needs_release, before_populating),
	LATR_HANDLE(collapse, collapse_needs_release, before_collapse),
	LATR_HANDLE(swap_entry, swap_may_meet_one, keep_out_of_swap),
	LATR_HANDLE(pinning, pinning_needs_release, release_taken),
	LATR_HANDLE(fast_taking, taking_concerns_us, release_then_take),
	{}
};
