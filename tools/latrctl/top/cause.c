// SPDX-License-Identifier: GPL-2.0
/* Tell from a kernel stack why a shootdown was sent. */
#include <string.h>

#include "top/cause.h"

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
bool passes_through(const char *stack, const char *names)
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

	return cause == CAUSE_MADVISE && (hints & HINT_MADV_FREE) ? CAUSE_MADV_FREE : cause;
}
