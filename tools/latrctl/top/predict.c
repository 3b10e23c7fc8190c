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
#define VM_ACCESS	0x7	/* read, write and execute */
#define VM_SHARED	0x8
#define VM_LOCKED	0x2000
/* UFFD_MISSING, PFNMAP, UFFD_WP, IO, DONTEXPAND, HUGETLB, MIXEDMAP, and a protection key. */
#define VM_SPECIAL	(0x200 | 0x400 | 0x1000 | 0x4000 | 0x40000 | 0x400000 | 0x10000000 | 0xfULL << 32)
/* top.bt adds this one. */
#define HAS_FILE	(1ULL << 62)

static const char *policy_fallback(const struct shootdown *it)
{
	return it->hints & HINT_WASTEFUL ? "policy" : NULL;
}

static const char *unmap_fallback(const struct shootdown *it)
{
	if (it->hints & HINT_NOTIFIER)
		return "notifier";
	if (it->flags & VM_SPECIAL)
		return "mapping";
	if (it->flags & VM_SHARED)
		return "shared_write";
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
	/* top.bt has no flags for MADV_FREE, or if the kernel lacks the function where it reads them. */
	if ((it->flags && !(it->flags & VM_WRITE)) || (it->hints & HINT_HUGE_PAGE))
		return "page";
	return policy_fallback(it);
}

static struct prediction predict_purge(const struct shootdown *it)
{
	const char *fallback = purge_fallback(it);

	if (it->flags && !(it->flags & (VM_ACCESS | VM_SPECIAL | HAS_FILE)) && !(it->hints & HINT_NOTIFIER))
		return (struct prediction){ .feature = "protnone" };
	/* latr leaves purged pages mapped, so an mprotect() of them would flush instead. */
	if (!fallback && (it->hints & HINT_REPROTECTS))
		return (struct prediction){};
	return (struct prediction){ "dontneed", fallback };
}

struct prediction predict(const struct shootdown *it)
{
	const struct prediction never = {};

	switch (it->cause) {
	case CAUSE_MUNMAP:
		return (struct prediction){ "munmap", unmap_fallback(it) };
	case CAUSE_MADVISE:
	case CAUSE_MADV_FREE:
		return it->hints & (HINT_PURGE | HINT_MADV_FREE) ? predict_purge(it) : never;
	case CAUSE_COW:
		if (!(it->hints & HINT_ZERO_PAGE) || (it->hints & HINT_NOTIFIER))
			return never;
		return (struct prediction){ "zeropage", policy_fallback(it) };
	case CAUSE_WRITEBACK:
		if (!passes_through(it->stack, "ext4_writepages ext4_do_writepages xfs_vm_writepages btrfs_writepages extent_write_cache_pages"))
			return never;
		return (struct prediction){ .feature = "writeback" };
	case CAUSE_NUMA:
		return (struct prediction){ .feature = "numa" };
	case CAUSE_RECLAIM:
		/* MADV_PAGEOUT and DAMON pick their own pages, so latr cannot get there first. */
		if (passes_through(it->stack, "reclaim_pages reclaim_folio_list reclaim_page_list"))
			return never;
		return (struct prediction){ "reclaim", policy_fallback(it) };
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
