// SPDX-License-Identifier: GPL-2.0
/*
 * Why a shootdown was sent, judged from its stack, and whether latr would remove it.
 *
 * The predictions are the module's own tests, in its order, as far as a tracer can make them. A
 * reason is named like the module's counter, without "fallback_". When the module learns to take
 * more, this file must follow.
 */
#include "top/top.h"

const char *const cause_names[NR_CAUSES] = {
	[CAUSE_MUNMAP] = "munmap",
	[CAUSE_MADVISE] = "madvise",
	[CAUSE_NUMA] = "numa",
	[CAUSE_RECLAIM] = "reclaim",
	[CAUSE_MIGRATE] = "migrate",
	[CAUSE_KSM] = "ksm",
	[CAUSE_MPROTECT] = "mprotect",
	[CAUSE_COW] = "copy-on-write",
	[CAUSE_MADV_FREE] = "madv-free",
	[CAUSE_MREMAP] = "mremap",
	[CAUSE_MMAP] = "mmap",
	[CAUSE_BRK] = "brk",
	[CAUSE_FORK] = "fork",
	[CAUSE_EXIT] = "exit",
	[CAUSE_WRITEBACK] = "writeback",
	[CAUSE_HUGE_PAGE] = "huge-page",
	[CAUSE_LATR] = "latr",
	[CAUSE_OTHER] = "other",
};

/* For people, as the module's kernel_ counters have it. JSON has the names above. */
const char *cause_word(enum cause cause)
{
	return cause == CAUSE_COW ? "fault" : cause == CAUSE_MMAP ? "map_fixed" : cause_names[cause];
}

/* Several for each cause, as kernels rename functions and compilers inline them. */
static const char *const functions[NR_CAUSES] = {
	[CAUSE_MUNMAP] = "__vm_munmap __x64_sys_munmap __ia32_sys_munmap",
	[CAUSE_MADVISE] = "do_madvise vector_madvise __x64_sys_madvise __x64_sys_process_madvise",
	[CAUSE_NUMA] = "change_prot_numa task_numa_work",
	[CAUSE_RECLAIM] = "shrink_folio_list shrink_page_list shrink_lruvec shrink_node",
	[CAUSE_MIGRATE] = "migrate_pages migrate_pages_batch",
	[CAUSE_KSM] = "try_to_merge_one_page ksm_do_scan ksm_scan_thread",
	[CAUSE_MPROTECT] = "mprotect_fixup do_mprotect_pkey",
	[CAUSE_COW] = "wp_page_copy do_wp_page do_huge_pmd_wp_page hugetlb_wp",
	[CAUSE_MREMAP] = "move_vma __do_sys_mremap __x64_sys_mremap",
	[CAUSE_MMAP] = "mmap_region do_mmap",
	[CAUSE_BRK] = "__do_sys_brk __x64_sys_brk",
	[CAUSE_FORK] = "dup_mmap dup_mm copy_process",
	[CAUSE_EXIT] = "exit_mmap",
	[CAUSE_WRITEBACK] = "folio_mkclean page_mkclean",
	[CAUSE_HUGE_PAGE] = "collapse_huge_page khugepaged __split_huge_pmd",
	[CAUSE_LATR] = "latr_tlb_flush_mm latr_tlb_flush_range",
};

/* A frame is "FUNCTION+OFFSET", and a clone's name ends in the likes of ".isra.0". */
static bool frame_is_among(const char *frame, const char *names)
{
	size_t length;

	frame += strspn(frame, " \t\n");
	length = strcspn(frame, ".+\n");
	while (names && *names) {
		size_t name_length = strcspn(names, " ");

		if (name_length == length && !strncmp(names, frame, length))
			return true;
		names += name_length + !!names[name_length];
	}
	return false;
}

/* Whether a frame is in one of the functions @names, which spaces divide. */
static bool passes_through(const char *stack, const char *names)
{
	for (const char *frame = stack; frame; frame = strchr(frame + 1, '\n'))
		if (frame_is_among(frame, names))
			return true;
	return false;
}

/* The innermost decides: reclaim on behalf of a copy-on-write fault is reclaim. */
static enum cause innermost_cause(const char *stack)
{
	for (const char *frame = stack; frame; frame = strchr(frame + 1, '\n'))
		for (enum cause cause = 0; cause < NR_CAUSES; cause++)
			if (frame_is_among(frame, functions[cause]))
				return cause;
	return CAUSE_OTHER;
}

enum cause find_cause(const char *stack, unsigned int hints)
{
	enum cause cause = innermost_cause(stack);

	/* top.bt takes no stack for these, and repeats that of an earlier shootdown. */
	if ((hints & (HINT_ZERO_PAGE | HINT_BYSTANDER)) == HINT_ZERO_PAGE)
		return CAUSE_COW;
	return cause == CAUSE_MADVISE && (hints & HINT_MADV_FREE) ? CAUSE_MADV_FREE : cause;
}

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

/* That of the flush which a bystander has overlapped. */
static enum cause cause_beside(const struct shootdown *it)
{
	return it->hints & HINT_MUNMAP ? CAUSE_MUNMAP : CAUSE_MADVISE;
}

struct prediction predict(const struct shootdown *it)
{
	const struct prediction never = {};

	switch (it->hints & HINT_BYSTANDER ? cause_beside(it) : it->cause) {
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
