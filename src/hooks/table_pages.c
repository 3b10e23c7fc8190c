// SPDX-License-Identifier: GPL-2.0
/* The hooks for reclaim, migration, the page cache and faults. hook.h explains the macros. */
#include "base/latr.h"

#include <linux/fcntl.h>
#include <linux/migrate_mode.h>
#include <linux/pagewalk.h>
#include <linux/sched/numa_balancing.h>
#include <linux/userfaultfd_k.h>

#include "compat/cgroup.h"
#include "compat/page_table.h"
#include "hooks/hook.h"

/* Reclaim */

/*
 * Later kernels have added the last parameter, and earlier ones ignore it. A batch that ignores
 * references has not come from an LRU list.
 */
PROTOTYPE(shrink_folio_list, unsigned int, struct list_head *batch, struct pglist_data *node,
	  void *scan_control, void *statistics, bool ignore_references, latr_word memcg);
HOOK_WRAP(shrink_folio_list, shrink, !arg(ignore_references) && !list_empty(arg(batch)), (arg(batch)),
	  original(shrink_folio_list)(arg(batch), arg(node), arg(scan_control), arg(statistics),
				      arg(ignore_references), arg(memcg)), CALLED_LOCALLY);
WRAPPED_EVENT(shrink, 1, shrink_folio_list)

PROTOTYPE(try_to_unmap, void, struct folio *folio, enum ttu_flags flags);
HOOK_WRAP(try_to_unmap, folio_unmap, true, (arg(folio), arg(flags)),
	  original(try_to_unmap)(call->folio, call->flags), HOT);
WRAPPED_EVENT(folio_unmap, 1, try_to_unmap)

#ifdef LATR_HAVE_SWAP_ENTRY_ALLOC
#define NO_SWAP_ENTRY	0L
PROTOTYPE(folio_alloc_swap, unsigned long, struct folio *folio, latr_word gfp);
#else
#define NO_SWAP_ENTRY	(-ENOMEM)
PROTOTYPE(folio_alloc_swap, int, struct folio *folio, latr_word gfp);
#endif
HOOK_WRAP(folio_alloc_swap, swap_entry, true, (arg(folio)),
	  call->refused ? NO_SWAP_ENTRY : (long)original(folio_alloc_swap)(arg(folio), arg(gfp)),
	  ONLY_IF(IS_ENABLED(CONFIG_SWAP)));
WRAPPED_EVENT(swap_entry, 1, folio_alloc_swap)

/* Kernels from before CONFIG_MEMCG_V1 have this function too, if they have memory cgroups. */
PROTOTYPE(mem_cgroup_write, ssize_t, struct kernfs_open_file *file, char *text, size_t length, loff_t offset);
HOOK_WRAP(mem_cgroup_write, limit_write, true, (latr_cgroup_of_file(arg(file))),
	  LINGERING(original(mem_cgroup_write)(arg(file), arg(text), arg(length), arg(offset))),
	  ONLY_IF(IS_ENABLED(CONFIG_MEMCG_V1)));
WRAPPED_EVENT(limit_write, 1, mem_cgroup_write)

PROTOTYPE(page_counter_try_charge, bool, struct page_counter *counter, unsigned long pages, void *failed);
HOOK_WRAP(page_counter_try_charge, charge, true, (arg(counter), arg(pages)),
	  call->made || original(page_counter_try_charge)(arg(counter), arg(pages), arg(failed)),
	  ONLY_IF(IS_ENABLED(CONFIG_MEMCG)));
WRAPPED_EVENT(charge, 1, page_counter_try_charge)

PROTOTYPE(out_of_memory, bool, struct oom_control *control);
HOOK_WRAP(out_of_memory, oom, true, (arg(control)), original(out_of_memory)(arg(control)));
WRAPPED_EVENT(oom, 1, out_of_memory)

/* Whatever moves, splits or merges pages */

/* A migration that somebody has asked for waits for writeback. */
PROTOTYPE(migrate_pages, int, struct list_head *folios, void *allocate, void *release,
	  unsigned long private, enum migrate_mode mode, int reason, unsigned int *moved);
HOOK_WRAP(migrate_pages, migration, true, (arg(folios), arg(reason)),
	  (call->reason == MR_COMPACTION ? (void)0 : latr_frame_linger(frame),
	   original(migrate_pages)(arg(folios), arg(allocate), arg(release), arg(private), arg(mode),
				   arg(reason), arg(moved))), CALLED_LOCALLY);
WRAPPED_EVENT(migration, 2, migrate_pages)

LEADING(start_isolate_page_range, unsigned long pfn, unsigned long end_pfn);
LEADING(test_pages_isolated, unsigned long pfn, unsigned long end_pfn);
HOOK_PRECEDE(start_isolate_page_range, isolation, true, (arg(pfn), arg(end_pfn)),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMORY_ISOLATION)));
HOOK_PRECEDE(test_pages_isolated, isolation, true, (arg(pfn), arg(end_pfn)),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMORY_ISOLATION)));
PRECEDED_EVENT(isolation, 1, start_isolate_page_range, test_pages_isolated)

LEADING(soft_offline_page, unsigned long pfn);
LEADING(memory_failure, unsigned long pfn);
HOOK_PRECEDE(soft_offline_page, bad_frame, true, (arg(pfn), arg(pfn) + 1),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMORY_FAILURE)));
HOOK_PRECEDE(memory_failure, bad_frame, true, (arg(pfn), arg(pfn) + 1),
	     ONLY_IF(IS_ENABLED(CONFIG_MEMORY_FAILURE)), CALLED_LOCALLY);
PRECEDED_EVENT(bad_frame, 1, soft_offline_page, memory_failure)

LEADING(madvise_collapse, struct vm_area_struct *vma);
HOOK_PRECEDE(madvise_collapse, file_collapse, arg(vma)->vm_file, (arg(vma)->vm_file->f_mapping),
	     ONLY_IF(IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE)));
PRECEDED_EVENT(file_collapse, 1, madvise_collapse)

/* Without this hook, khugepaged only collapses what it would by default. */
LEADING(collapse_huge_page, struct mm_struct *mm, unsigned long address);
HOOK_PRECEDE(collapse_huge_page, collapse, true, (arg(mm), arg(address), arg(address) + PMD_SIZE), OPTIONAL);
PRECEDED_EVENT(collapse, 1, collapse_huge_page)

PROTOTYPE(try_to_merge_one_page, int, struct vm_area_struct *vma, struct page *page, struct page *shared);
HOOK_WRAP(try_to_merge_one_page, merge, arg(page) != arg(shared) && !PageCompound(arg(page)),
	  (arg(vma), (struct folio *)arg(page)), original(try_to_merge_one_page)(arg(vma), arg(page), arg(shared)),
	  CALLED_LOCALLY, NEEDLESS_IF(!IS_ENABLED(CONFIG_KSM)));
WRAPPED_EVENT(merge, 1, try_to_merge_one_page)

PROTOTYPE(change_prot_numa, unsigned long, struct vm_area_struct *vma, unsigned long start, unsigned long end);
HOOK_WRAP(change_prot_numa, numa_scan, true, (arg(vma), arg(start), arg(end)),
	  original(change_prot_numa)(arg(vma), arg(start), arg(end)));
WRAPPED_EVENT(numa_scan, 1, change_prot_numa)

/* Tell the scheduler of a fault that no scan has asked for. */
static int stay(struct folio *folio, int *flags)
{
	*flags |= TNF_NO_GROUP | (folio_nid(folio) == numa_node_id() ? TNF_FAULT_LOCAL : 0);
	return NUMA_NO_NODE;
}

#if LATR_SINCE(6, 12)

/* For a huge PMD, orig_pte is orig_pmd, whose bits mean the same. */
PROTOTYPE_AS(hint, "numa_migrate_check", int, struct folio *folio, struct vm_fault *fault,
	     unsigned long address, int *flags, bool writable, int *last_cpupid);
HOOK_WRAP(hint, hint_fault, true, (arg(fault)->vma->vm_mm, arg(folio), arg(fault)->orig_pte),
	  call->no_sample ? (*arg(last_cpupid) = -1 & LAST_CPUPID_MASK, stay(call->folio, arg(flags))) :
	  original(hint)(arg(folio), arg(fault), arg(address), arg(flags), arg(writable), arg(last_cpupid)));

#else

#ifdef LATR_HAVE_MISPLACED_FOLIO
#define HINT_PAGE	folio
#define folio_of(page)	(page)
#else
#define HINT_PAGE	page
#define folio_of(page)	page_folio(page)
#endif

/* The caller drops a reference that this function takes. */
PROTOTYPE_AS(hint, "numa_migrate_prep", int, struct HINT_PAGE *page, struct vm_area_struct *vma,
	     unsigned long address, int page_node, int *flags);
HOOK_WRAP(hint, hint_fault, true,
	  (arg(vma)->vm_mm, folio_of(arg(page)), latr_peek_pte(arg(vma)->vm_mm, arg(address))),
	  call->no_sample ? (folio_get(call->folio), stay(call->folio, arg(flags))) :
	  original(hint)(arg(page), arg(vma), arg(address), arg(page_node), arg(flags)));

#endif

WRAPPED_EVENT(hint_fault, 1, hint)

/* move_pages() and KSM look through this. */
PROTOTYPE(follow_page, struct page *, struct vm_area_struct *vma, unsigned long address, unsigned int flags);
HOOK_WRAP(follow_page, page_lookup, !(arg(flags) & FOLL_WRITE), (arg(vma)->vm_mm, arg(address)),
	  original(follow_page)(arg(vma), arg(address), arg(flags) | (call->even_prot_none ? FOLL_FORCE : 0)),
	  NEEDLESS_IF(__is_defined(LATR_HAVE_HONOR_NUMA_FAULT)));
WRAPPED_EVENT(page_lookup, 1, follow_page)

/* Files */

PROTOTYPE(memfd_fcntl, long, struct file *file, unsigned int command, latr_word seals);
HOOK_WRAP(memfd_fcntl, seal, arg(command) == F_ADD_SEALS, (arg(file)->f_mapping, arg(seals)),
	  original(memfd_fcntl)(arg(file), arg(command), arg(seals)));
WRAPPED_EVENT(seal, 1, memfd_fcntl)

LEADING(invalidate_mapping_pages, struct address_space *mapping);
HOOK_PRECEDE(invalidate_mapping_pages, invalidation, true, (arg(mapping)));
PRECEDED_EVENT(invalidation, 1, invalidate_mapping_pages)

LEADING_AS(advise_cold, "madvise_cold_or_pageout_pte_range", pmd_t *pmd, unsigned long start,
	   unsigned long end, struct mm_walk *walk);
HOOK_PRECEDE(advise_cold, eviction, arg(walk)->vma->vm_file, (arg(walk)->vma->vm_file->f_mapping));
PRECEDED_EVENT(eviction, 1, advise_cold)

LEADING(truncate_inode_partial_folio, struct folio *folio);
HOOK_PRECEDE(truncate_inode_partial_folio, hole, true, (arg(folio)));
PRECEDED_EVENT(hole, 1, truncate_inode_partial_folio)

PROTOTYPE(truncate_inode_pages_range, void, struct address_space *mapping, loff_t start, loff_t end);
PROTOTYPE(invalidate_inode_pages2_range, int, struct address_space *mapping, pgoff_t first, pgoff_t last);
HOOK_WRAP(truncate_inode_pages_range, removal, true, (arg(mapping)),
	  (LINGERING(original(truncate_inode_pages_range)(arg(mapping), arg(start), arg(end))), 0));
HOOK_WRAP(invalidate_inode_pages2_range, removal, true, (arg(mapping)),
	  LINGERING(original(invalidate_inode_pages2_range)(arg(mapping), arg(first), arg(last))));
WRAPPED_EVENT(removal, 1, truncate_inode_pages_range, invalidate_inode_pages2_range)

PROTOTYPE(do_writepages, int, struct address_space *mapping, struct writeback_control *control);
HOOK_WRAP(do_writepages, writeback, true, (arg(mapping), arg(control)),
	  LINGERING(original(do_writepages)(arg(mapping), arg(control))));
WRAPPED_EVENT(writeback, 1, do_writepages)

LEADING(folio_mkclean, struct folio *folio);
HOOK_PRECEDE(folio_mkclean, cleaning, true, (arg(folio)), HOT);
PRECEDED_EVENT(cleaning, 1, folio_mkclean)

/* Faults on anonymous memory */

LEADING(do_huge_pmd_anonymous_page, struct vm_fault *fault);
HOOK_PRECEDE(do_huge_pmd_anonymous_page, huge_fault, true, (arg(fault)->vma, arg(fault)->address),
	     ONLY_IF(IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE)));
PRECEDED_EVENT(huge_fault, 1, do_huge_pmd_anonymous_page)

/*
 * A compiler may inline the first of these into the second. That one also counts the fault, so it must run
 * even for one that has been answered.
 */
PROTOTYPE(__handle_mm_fault, unsigned int, struct vm_area_struct *vma, unsigned long address, unsigned int flags);
PROTOTYPE(handle_mm_fault, unsigned int, struct vm_area_struct *vma, unsigned long address, unsigned int flags,
	  struct pt_regs *regs);
HOOK_WRAP(__handle_mm_fault, anonymous_fault, vma_is_anonymous(arg(vma)),
	  (arg(vma), arg(address) & PAGE_MASK, arg(flags)),
	  call->answered ? 0 : LINGERING(original(__handle_mm_fault)(arg(vma), arg(address), arg(flags))),
	  HOT, OPTIONAL, CALLED_LOCALLY);
HOOK_WRAP(handle_mm_fault, anonymous_fault, vma_is_anonymous(arg(vma)),
	  (arg(vma), arg(address) & PAGE_MASK, arg(flags)),
	  LINGERING(original(handle_mm_fault)(arg(vma), arg(address), arg(flags), arg(regs))),
	  HOT, UNLESS(__handle_mm_fault));
WRAPPED_EVENT(anonymous_fault, 3, __handle_mm_fault, handle_mm_fault)

PROTOTYPE(do_wp_page, unsigned int, struct vm_fault *fault);
HOOK_WRAP(do_wp_page, zero_page_write,
	  pte_special(arg(fault)->orig_pte) && latr_pte_is_zero_page(arg(fault)->orig_pte) &&
	  !userfaultfd_armed(arg(fault)->vma),
	  (arg(fault)->vma, arg(fault)->address, arg(fault)->flags), original(do_wp_page)(arg(fault)),
	  HOT, CALLED_LOCALLY);
WRAPPED_EVENT(zero_page_write, 1, do_wp_page)
