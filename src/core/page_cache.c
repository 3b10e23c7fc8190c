// SPDX-License-Identifier: GPL-2.0
/*
 * Drains for the pages of files, before the kernel counts their references.
 *
 * To split, move, seal or drop a folio fails while that has a reference which the kernel cannot
 * account for. Only a page of a file can be in use while we hold it. An anonymous one can only be in
 * the way of a range of frames that must be emptied.
 *
 * Compaction, NUMA balancing and khugepaged get no drain. They promise nothing, and come back later.
 */
#include "base/latr.h"

#include <linux/fcntl.h>
#include <linux/migrate_mode.h>
#include <linux/pagemap.h>

#include "compat/anon.h"
#include "core/drain.h"

/* A file whose hint is clear pays only for this. */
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

static void drain_whole_file(const struct latr_on_file *file)
{
	drain_file(file->mapping, LATR_FILE);
}

/* This skips pages with stray references, and 9p would go on serving their old data. */
static bool invalidation_needs_drain(const struct latr_on_file *file)
{
	return may_hold(file->mapping) && latr_guard(INVALIDATE);
}

/* MADV_PAGEOUT tries each page once. Like MADV_COLD, it skips a large folio that it cannot split. */
static bool eviction_needs_drain(const struct latr_on_file *file)
{
	return may_hold(file->mapping) && latr_guard(EVICT);
}

/* A hole in a large folio frees nothing unless the folio can be split. */
static bool hole_needs_drain(const struct latr_on_folio *hole)
{
	return folio_test_large(hole->folio) && hole->folio->mapping && may_hold(hole->folio->mapping) &&
	       latr_guard(TRUNCATE);
}

static void before_hole(const struct latr_on_folio *hole)
{
	drain_file(hole->folio->mapping, LATR_LARGE_FOLIOS);
}

/*
 * Truncation, deletion, unmounting and O_DIRECT succeed whatever we hold, and a state
 * with small folios soon retires. But pages outside the rings would stay for good. And the
 * budget counts only part of a large folio, as long as the page cache keeps the rest.
 */
static bool removal_needs_drain(const struct latr_on_file *file)
{
	return may_hold(file->mapping) && latr_guard(REMOVAL);
}

/*
 * The removal may sleep while readers go on, so there is a second drain after it. That
 * one is safe although the call lingers: a part can be drained when it is not running.
 */
static int drain_around_removal(struct latr_on_file *file)
{
	int result;

	drain_file(file->mapping, LATR_LARGE_FOLIOS);
	result = latr_proceed(removal, file);
	drain_file(file->mapping, LATR_LARGE_FOLIOS);
	return result;
}

/* F_SEAL_WRITE waits for stray references, and F_SEAL_EXEC can imply it. */
static bool seal_needs_drain(const struct latr_seal *seal)
{
	return (seal->seals & ~(F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW)) && latr_guard(SEAL);
}

/* Without the pause, a thread that keeps mapping the file would keep a page held throughout. */
static long drain_then_seal(struct latr_seal *seal)
{
	long result;

	latr_pause(seal->mapping);
	if (may_hold(seal->mapping))
		drain_file(seal->mapping, LATR_FILE);
	result = latr_proceed(seal, seal);
	latr_resume(seal->mapping);
	return result;
}

static bool collapse_needs_drain(const struct latr_on_file *file)
{
	return latr_holds_anything() && latr_guard(COLLAPSE);
}

static void before_collapse(const struct latr_on_file *file)
{
	latr_drain(&(struct latr_drain){ LATR_FILE, .mapping = file->mapping });
}

static void drain_frames(const struct latr_on_frames *frames)
{
	latr_drain(&(struct latr_drain){ LATR_FRAMES, .pfn = frames->pfn, .end_pfn = frames->end_pfn });
}

static bool isolation_needs_drain(const struct latr_on_frames *frames)
{
	return latr_holds_anything();
}

/* Recovery from a hardware error must move the page, or split its folio. */
static bool offlining_needs_drain(const struct latr_on_frames *frames)
{
	return latr_holds_anything() && latr_guard(OFFLINE);
}

/* Somebody has asked for this migration, and hears if it fails. */
static bool must_succeed(const struct latr_migration *migration)
{
	return (BIT(migration->reason) & (BIT(MR_SYSCALL) | BIT(MR_MEMPOLICY_MBIND) | BIT(MR_LONGTERM_PIN) |
					  BIT(MR_CONTIG_RANGE) | BIT(MR_MEMORY_HOTPLUG))) && latr_guard(MIGRATE);
}

/* The folios are off their LRU lists. So with the pause, no munmap() can hand us one after the drain. */
static int drain_then_move(struct latr_migration *migration)
{
	struct folio *folio;
	int result;

	latr_pause(LATR_ISOLATED_KEY);
	list_for_each_entry(folio, migration->folios, lru)
		if (!folio_test_anon(folio) && !folio_test_hugetlb(folio) && latr_folio_has_strays(folio))
			drain_frames(&(struct latr_on_frames){ folio_pfn(folio), folio_pfn(folio) + 1 });
	result = latr_proceed(migration, migration);
	latr_resume(LATR_ISOLATED_KEY);
	return result;
}

struct latr_subscriber latr_page_cache_subscribers[] = {
	LATR_HANDLE(invalidation, invalidation_needs_drain, drain_whole_file),
	LATR_HANDLE(eviction, eviction_needs_drain, drain_whole_file),
	LATR_HANDLE(hole, hole_needs_drain, before_hole),
	LATR_HANDLE(removal, removal_needs_drain, drain_around_removal),
	LATR_HANDLE(seal, seal_needs_drain, drain_then_seal),
	LATR_HANDLE(file_collapse, collapse_needs_drain, before_collapse),
	LATR_HANDLE(isolation, isolation_needs_drain, drain_frames),
	LATR_HANDLE(bad_frame, offlining_needs_drain, drain_frames),
	LATR_HANDLE(migration, must_succeed, drain_then_move),
	{}
};
