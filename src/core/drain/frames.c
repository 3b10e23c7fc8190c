// SPDX-License-Identifier: GPL-2.0
/*
 * Drains for particular pages, before the kernel moves or merges them. All of those fail
 * while a page has a reference that the kernel cannot account for. Only a page of a file can be in
 * use while we hold it. An anonymous one can only be in the way of a range that must be emptied.
 *
 * Compaction, NUMA balancing and khugepaged get no drain. They promise nothing, and
 * come back later.
 */
#include "base/latr.h"

#include "compat/mm/anon.h"
#include "core/drain/drain.h"
#include "core/drain/triggers.h"
#include "core/part.h"

static const struct latr_move_client *move_client;

/* There is room for one. Its functions must stay safe to call until the core stops. */
void latr_moves_set_client(const struct latr_move_client *client)
{
	WRITE_ONCE(move_client, client);
}

static void drain_frames(unsigned long pfn, unsigned long end_pfn)
{
	latr_drain(&(struct latr_drain){ LATR_FRAMES, .pfn = pfn, .end_pfn = end_pfn });
}

/* Somebody has asked for this migration, and hears if it fails. */
static bool must_succeed(int reason)
{
	return (BIT(reason) & (BIT(MR_SYSCALL) | BIT(MR_MEMPOLICY_MBIND) | BIT(MR_LONGTERM_PIN) |
			       BIT(MR_CONTIG_RANGE) | BIT(MR_MEMORY_HOTPLUG))) && latr_guard(MIGRATE);
}

LATR_ORIGINAL(migrate_pages);

static void drain_strays(struct list_head *folios)
{
	struct folio *folio;

	list_for_each_entry(folio, folios, lru)
		if (!folio_test_anon(folio) && !folio_test_hugetlb(folio) && latr_folio_has_strays(folio))
			drain_frames(folio_pfn(folio), folio_pfn(folio) + 1);
}

/* The folios are off their LRU lists. So with the pause, no munmap() can hand us one after the drain. */
static int drain_then_move(struct list_head *folios, void *allocate, void *release,
			   unsigned long private, enum migrate_mode mode, int reason,
			   unsigned int *moved)
{
	int result;

	latr_pause(LATR_ISOLATED_KEY);
	drain_strays(folios);
	/* Such a migration waits for writeback. */
	latr_wrapper_linger();
	result = latr_original(migrate_pages)(folios, allocate, release, private, mode, reason, moved);
	latr_resume(LATR_ISOLATED_KEY);
	latr_linger_done();
	return result;
}

static int prepare_then_move(struct list_head *folios, void *allocate, void *release,
			     unsigned long private, enum migrate_mode mode, int reason,
			     unsigned int *moved)
{
	const struct latr_move_client *client = READ_ONCE(move_client);
	int result;

	if (must_succeed(reason))
		return drain_then_move(folios, allocate, release, private, mode, reason, moved);
	if (client)
		client->before(folios);
	result = latr_original(migrate_pages)(folios, allocate, release, private, mode, reason, moved);
	if (client)
		client->after(folios);
	latr_wrapper_done();
	return result;
}

static bool move_concerns_us(struct ftrace_regs *regs)
{
	const struct latr_move_client *client = READ_ONCE(move_client);
	int reason = latr_arg(regs, migrate_pages, reason);

	return must_succeed(reason) || (client && client->wants(reason));
}

LATR_WRAPPER(migrate_pages, move_concerns_us, prepare_then_move, .called_locally = true);

static struct latr_symbol *const move_symbols[] = { &latr_hook(migrate_pages), NULL };

struct latr_part latr_moves_part = { .hooks = LATR_TABLES(move_symbols) };

/* CMA and memory hot-remove empty a range of frames. They begin and end with these two. */
static bool anything_is_held(struct ftrace_regs *regs)
{
	return latr_holds_anything();
}

static void before_isolation(const struct latr_args_start_isolate_page_range *args)
{
	drain_frames(args->start_pfn, args->end_pfn);
}

LATR_PRELUDE(start_isolate_page_range, anything_is_held, before_isolation,
	     .optional = !IS_ENABLED(CONFIG_MEMORY_ISOLATION));

static void before_last_look(const struct latr_args_test_pages_isolated *args)
{
	drain_frames(args->start_pfn, args->end_pfn);
}

LATR_PRELUDE(test_pages_isolated, anything_is_held, before_last_look,
	     .optional = !IS_ENABLED(CONFIG_MEMORY_ISOLATION));

static void before_offlining(const struct latr_args_soft_offline_page *args)
{
	drain_frames(args->pfn, args->pfn + 1);
}

static bool offlining_needs_drain(struct ftrace_regs *regs)
{
	return latr_holds_anything() && latr_guard(OFFLINE);
}

LATR_PRELUDE(soft_offline_page, offlining_needs_drain, before_offlining,
	     .optional = !IS_ENABLED(CONFIG_MEMORY_FAILURE));

/* Recovery from a hardware error must split the page's folio, if that is large. */
static void before_recovery(const struct latr_args_memory_failure *args)
{
	drain_frames(args->pfn, args->pfn + 1);
}

LATR_PRELUDE(memory_failure, offlining_needs_drain, before_recovery,
	     .optional = !IS_ENABLED(CONFIG_MEMORY_FAILURE), .called_locally = true);

static void before_collapse(const struct latr_args_madvise_collapse *args)
{
	latr_drain(&(struct latr_drain){ LATR_FILE, .mapping = args->vma->vm_file->f_mapping });
}

static bool collapse_needs_drain(struct ftrace_regs *regs)
{
	return latr_arg(regs, madvise_collapse, vma)->vm_file && latr_holds_anything() &&
	       latr_guard(COLLAPSE);
}

LATR_PRELUDE(madvise_collapse, collapse_needs_drain, before_collapse,
	     .optional = !IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE));

struct latr_symbol *const latr_frame_symbols[] = {
	&latr_hook(start_isolate_page_range),
	&latr_hook(test_pages_isolated),
	&latr_hook(soft_offline_page),
	&latr_hook(memory_failure),
	&latr_hook(madvise_collapse),
	NULL
};
