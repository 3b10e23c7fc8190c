// SPDX-License-Identifier: GPL-2.0
/*
 * Whether latr would remove a shootdown.
 *
 * These are the module's own tests, in its order, as far as a tracer can make them. A reason is
 * named like the module's counter, without "fallback_". When the module learns to take more,
 * this file must follow.
 */
#include <stddef.h>

#include "top/cause.h"
#include "top/predict.h"

/* The kernel's, which no header gives to programs. */
#define VM_WRITE	0x2
#define VM_SHARED	0x8
#define VM_LOCKED	0x2000
/* UFFD_MISSING, PFNMAP, UFFD_WP, IO, DONTEXPAND, HUGETLB, MIXEDMAP, and a protection key. */
#define VM_SPECIAL	(0x200 | 0x400 | 0x1000 | 0x4000 | 0x40000 | 0x400000 | 0x10000000 | 0xfULL << 32)
/* top.bt adds this one. */
#define HAS_FILE	(1ULL << 62)

static const char *unmap_fallback(const struct shootdown *it)
{
	if (it->hints & HINT_NOTIFIER)
		return "notifier";
	if (it->hints & HINT_MAP_COUNT)
		return "map_count";
	if ((it->flags & VM_SHARED) && (it->flags & VM_WRITE))
		return "shared_write";
	if (it->flags & VM_SPECIAL)
		return "mapping";
	if (it->hints & HINT_TOO_LARGE)
		return "too_large";
	if (passes_through(it->stack, "zap_pte_range unmap_page_range unmap_vmas"))
		return "mid_unmap";
	return NULL;
}

static const char *purge_fallback(const struct shootdown *it)
{
	if (it->hints & HINT_TOO_LARGE)
		return "too_large";
	if (it->flags & (VM_SPECIAL | VM_SHARED | VM_LOCKED | HAS_FILE))
		return "mapping";
	if (it->hints & HINT_NOTIFIER)
		return "notifier";
	/* There are no flags if the kernel lacks the function where top.bt reads them. */
	if (it->flags && !(it->flags & VM_WRITE))
		return "page";
	return NULL;
}

struct prediction predict(const struct shootdown *it)
{
	const struct prediction never = {};

	switch (it->cause) {
	case CAUSE_MUNMAP:
		return (struct prediction){ "munmap", unmap_fallback(it) };
	case CAUSE_MADVISE:
		/* latr leaves purged pages mapped, so an mprotect() of them would flush instead. */
		if (!(it->hints & HINT_PURGE) || (!purge_fallback(it) && (it->hints & HINT_REPROTECTS)))
			return never;
		return (struct prediction){ "dontneed", purge_fallback(it) };
	case CAUSE_NUMA:
		return (struct prediction){ .feature = "numa" };
	case CAUSE_RECLAIM:
		/* MADV_PAGEOUT and DAMON pick their own pages, so latr cannot get there first. */
		if (passes_through(it->stack, "reclaim_pages reclaim_folio_list reclaim_page_list"))
			return never;
		return (struct prediction){ .feature = "reclaim" };
	case CAUSE_MIGRATE:
		/* Only compaction, and only where the kernel does not batch its flushes already. */
		if (!passes_through(it->stack, "compact_zone") ||
		    passes_through(it->stack, "migrate_pages_batch"))
			return never;
		return (struct prediction){ .feature = "migrate" };
	case CAUSE_KSM:
		return (struct prediction){ .feature = "migrate" };
	default:
		return never;
	}
}
