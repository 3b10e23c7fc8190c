// SPDX-License-Identifier: GPL-2.0
/*
 * Drains for one file, before the kernel counts the references to its pages or takes
 * them out of the page cache. A file whose hint is clear pays only for the filter.
 */
#include "base/latr.h"

#include <linux/fcntl.h>
#include <linux/pagemap.h>
#include <linux/pagewalk.h>

#include "core/drain/drain.h"
#include "core/drain/triggers.h"

static bool may_hold(const struct address_space *mapping)
{
	return READ_ONCE(*latr_file_hint(mapping)) && READ_ONCE(mapping->nrpages);
}

/*
 * The search clears the file's hint if it finds nothing.
 *
 * Meanwhile the hint holds a number of our own, which still reads as set. A part that
 * holds a page after that sets it again, and our cmpxchg() fails. One that set it
 * earlier did so under the lock that its search takes.
 */
static void drain_file(const struct address_space *mapping, enum latr_whom whom)
{
	static atomic_t searches;
	struct latr_drain drain = { LATR_FILE, .mapping = mapping };
	unsigned int *hint = latr_file_hint(mapping), ticket;

	if (!READ_ONCE(*hint))
		return;
	ticket = (unsigned int)atomic_inc_return(&searches) << 1 | BIT(31);
	xchg(hint, ticket);
	if (latr_holds(&drain)) {
		drain.whom = whom;
		latr_drain(&drain);
	} else {
		cmpxchg(hint, ticket, 0);
	}
}

/* This skips pages with stray references, and 9p would go on serving their old data. */
static void before_invalidation(const struct latr_args_invalidate_mapping_pages *args)
{
	drain_file(args->mapping, LATR_FILE);
}

static bool invalidation_needs_drain(struct ftrace_regs *regs)
{
	return may_hold(latr_arg(regs, invalidate_mapping_pages, mapping)) && latr_guard(INVALIDATE);
}

LATR_PRELUDE(invalidate_mapping_pages, invalidation_needs_drain, before_invalidation);

/* MADV_PAGEOUT tries each page once. Like MADV_COLD, it skips a large folio that it cannot split. */
static void before_eviction(const struct latr_args_advise_cold *args)
{
	drain_file(args->walk->vma->vm_file->f_mapping, LATR_FILE);
}

static bool eviction_needs_drain(struct ftrace_regs *regs)
{
	const struct file *file = latr_arg(regs, advise_cold, walk)->vma->vm_file;

	return file && may_hold(file->f_mapping) && latr_guard(EVICT);
}

LATR_PRELUDE(advise_cold, eviction_needs_drain, before_eviction);

/* A hole in a large folio frees nothing unless the folio can be split. */
static void before_hole(const struct latr_args_truncate_inode_partial_folio *args)
{
	drain_file(args->folio->mapping, LATR_LARGE_FOLIOS);
}

static bool hole_needs_drain(struct ftrace_regs *regs)
{
	struct folio *folio = latr_arg(regs, truncate_inode_partial_folio, folio);

	return folio_test_large(folio) && folio->mapping && may_hold(folio->mapping) &&
	       latr_guard(TRUNCATE);
}

LATR_PRELUDE(truncate_inode_partial_folio, hole_needs_drain, before_hole);

/*
 * Truncation, deletion, unmounting and O_DIRECT succeed whatever we hold, and a state
 * with small folios soon retires. But pages outside the rings would stay for good. And the
 * budget counts only part of a large folio, as long as the page cache keeps the rest.
 *
 * The removal may sleep while readers go on, so there is a second drain after it. That
 * one is safe although the wrapper lingers: a part can be drained when it is not running.
 */
static bool removal_needs_drain(const struct address_space *mapping)
{
	return may_hold(mapping) && latr_guard(REMOVAL);
}

LATR_ORIGINAL(truncate_inode_pages_range);

static void drain_then_truncate(struct address_space *mapping, loff_t start, loff_t end)
{
	drain_file(mapping, LATR_LARGE_FOLIOS);
	latr_wrapper_linger();
	latr_original(truncate_inode_pages_range)(mapping, start, end);
	drain_file(mapping, LATR_LARGE_FOLIOS);
	latr_linger_done();
}

static bool truncation_needs_drain(struct ftrace_regs *regs)
{
	return removal_needs_drain(latr_arg(regs, truncate_inode_pages_range, mapping));
}

LATR_WRAPPER(truncate_inode_pages_range, truncation_needs_drain, drain_then_truncate);

LATR_ORIGINAL(invalidate_inode_pages2_range);

static int drain_then_remove(struct address_space *mapping, pgoff_t first, pgoff_t last)
{
	int result;

	drain_file(mapping, LATR_LARGE_FOLIOS);
	latr_wrapper_linger();
	result = latr_original(invalidate_inode_pages2_range)(mapping, first, last);
	drain_file(mapping, LATR_LARGE_FOLIOS);
	latr_linger_done();
	return result;
}

static bool direct_io_needs_drain(struct ftrace_regs *regs)
{
	return removal_needs_drain(latr_arg(regs, invalidate_inode_pages2_range, mapping));
}

LATR_WRAPPER(invalidate_inode_pages2_range, direct_io_needs_drain, drain_then_remove);

LATR_ORIGINAL(memfd_fcntl);

/* Without the pause, a thread that keeps mapping the file would keep a page held throughout. */
static long drain_then_seal(struct file *file, unsigned int command, latr_word seals)
{
	long result;

	latr_pause(file->f_mapping);
	if (may_hold(file->f_mapping))
		drain_file(file->f_mapping, LATR_FILE);
	result = latr_original(memfd_fcntl)(file, command, seals);
	latr_resume(file->f_mapping);
	latr_wrapper_done();
	return result;
}

/* F_SEAL_WRITE waits for stray references, and F_SEAL_EXEC can imply it. */
static bool seal_needs_drain(struct ftrace_regs *regs)
{
	return latr_arg(regs, memfd_fcntl, command) == F_ADD_SEALS &&
	       ((u32)latr_arg(regs, memfd_fcntl, seals) & ~(F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW)) &&
	       latr_guard(SEAL);
}

LATR_WRAPPER(memfd_fcntl, seal_needs_drain, drain_then_seal);

struct latr_symbol *const latr_file_symbols[] = {
	&latr_hook(truncate_inode_pages_range),
	&latr_hook(invalidate_inode_pages2_range),
	&latr_hook(invalidate_mapping_pages),
	&latr_hook(advise_cold),
	&latr_hook(truncate_inode_partial_folio),
	&latr_hook(memfd_fcntl),
	NULL
};
