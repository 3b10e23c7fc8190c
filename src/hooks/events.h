/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The events, and what each tells its subscribers. hooks.h says what the three kinds are, and the
 * table_*.c files say which functions raise each event.
 *
 * A handler may change the members that are marked "in and out" before it proceeds.
 */
#ifndef LATR_EVENTS_H
#define LATR_EVENTS_H

#include <linux/rmap.h>

#include "compat/gather.h"
#include "compat/space.h"

struct flush_tlb_info;
struct oom_control;
struct writeback_control;

/* The last two are never defined. They only give the macros the event's types. */
#define LATR_EVENT(id, tag, result) \
	extern struct latr_event latr_event_##id; \
	extern struct tag latr_call_##id; \
	extern typeof(result) *latr_result_##id

#define LATR_OBSERVED(id, tag) \
	LATR_EVENT(id, tag, long); \
	typedef void latr_observer_##id(const struct tag *call)

#define LATR_PRECEDED(id, tag) \
	LATR_EVENT(id, tag, long); \
	typedef bool latr_filter_##id(const struct tag *call); \
	typedef void latr_handler_##id(const struct tag *call)

#define LATR_WRAPPED(id, tag, result) \
	LATR_EVENT(id, tag, result); \
	typedef bool latr_filter_##id(const struct tag *call); \
	typedef typeof(result) latr_handler_##id(struct tag *call); \
	latr_handler_##id latr_proceed_##id

/* What several events are about. */

struct latr_on_nothing {};

struct latr_on_space {
	struct mm_struct *mm;	/* NULL for a kernel thread */
};

struct latr_on_range {
	struct mm_struct *mm;
	unsigned long start, end;
};

struct latr_on_process {
	pid_t pid;		/* as the caller has named it; 0 is its own */
};

struct latr_on_file {
	struct address_space *mapping;
};

struct latr_on_folio {
	struct folio *folio;
};

struct latr_on_frames {
	unsigned long pfn, end_pfn;
};

struct latr_fault {
	struct vm_area_struct *vma;	/* locked */
	unsigned long address;		/* of the page */
	unsigned int flags;		/* FAULT_FLAG_*, except for huge_fault */
	bool answered;			/* out: the handler has mapped a page, and nothing is left to do */
};

/* Flushes */

/* The kernel is about to flush the TLBs of other CPUs, and of this one if that is among them. */
struct latr_shootdown {
	const struct cpumask *cpus;		/* in and out */
	const struct flush_tlb_info *info;	/* in and out */
	bool replaced;				/* a handler has put a flush of latr's in its place */
};

LATR_WRAPPED(shootdown, latr_shootdown, void);

/* One step earlier: it is about to raise the generation of @mm for a flush. */
struct latr_range_flush_call {
	struct mm_struct *mm;
	unsigned long start, end;
	unsigned int stride_shift;
	bool frees_tables;
};

LATR_WRAPPED(range_flush, latr_range_flush_call, void);

/* The scheduler's tick, with interrupts off. */
LATR_OBSERVED(tick, latr_on_nothing);

/* The caller asks membarrier() to reach its other threads. */
LATR_OBSERVED(barrier, latr_on_nothing);

/* Unmapping */

/* The caller has detached VMAs of its own address space, and is about to clear their PTEs. */
LATR_PRECEDED(unmap, latr_unmap);

/* That event needs a check before it has subscribers. See table_mappings.c. */
void latr_unmap_layout_watch(unsigned long start, unsigned long length);
bool latr_unmap_layout_fits(void);

struct latr_on_gather {
	struct mmu_gather *gather;
	struct page *table;	/* for table_free; in and out */
};

/* A gather has collected all its pages. The kernel flushes for the last time, and frees them. */
LATR_WRAPPED(last_flush, latr_on_gather, void);
/* A PTE table has been detached, and is about to join a gather. */
LATR_WRAPPED(table_free, latr_on_gather, void);

/* Unmapped pages are about to be freed, as no TLB has them any more. A handler may take some out. */
LATR_WRAPPED(page_free, latr_freeing, void);

struct latr_on_vma {
	struct vm_area_struct *vma;
};

/* A VMA leaves its anon_vma, because it has been unmapped or has merged into another. */
LATR_WRAPPED(vma_end, latr_on_vma, void);

/* The last user of an address space has gone. */
LATR_PRECEDED(exit, latr_on_space);

/* Whatever creates or grows a VMA, under the mmap write lock */

/* The kernel looks for free addresses of the caller. The result is the first, or an error. */
struct latr_area_search {
	struct vm_unmapped_area_info *info;	/* in and out */
};

LATR_WRAPPED(area_search, latr_area_search, unsigned long);

/* The addresses from @start up to @end are about to get a mapping. */
struct latr_new_range {
	struct mm_struct *mm;
	unsigned long start, end;
	unsigned long flags;	/* of a new VMA, and 0 if one grows; for mmap, in and out */
	struct file *file;	/* for mmap */
};

/* mmap() and shmat(). The result is @start, or an error. */
LATR_WRAPPED(mmap, latr_new_range, unsigned long);
LATR_OBSERVED(brk, latr_new_range);
LATR_OBSERVED(remap_move, latr_new_range);
/* Here @end may lie below @start, if the mapping shrinks instead. */
LATR_OBSERVED(remap_growth, latr_new_range);
LATR_OBSERVED(stack_growth, latr_new_range);
/* The kernel's own mappings, such as the vDSO and the area for uprobes. */
LATR_OBSERVED(special_mapping, latr_new_range);

/* A process gets a new RLIMIT_STACK, with no lock held. The result is 0 or an error. */
LATR_WRAPPED(stack_limit, latr_on_process, long);

/* Reclaim */

/* Reclaim has isolated a batch from an LRU list. What it does not free stays in @folios. */
struct latr_batch {
	struct list_head *folios;
};

LATR_WRAPPED(shrink, latr_batch, unsigned int);

/* A locked folio is about to lose all its mappings. */
struct latr_folio_unmap {
	struct folio *folio;
	enum ttu_flags flags;	/* in and out */
};

LATR_WRAPPED(folio_unmap, latr_folio_unmap, void);

/* A locked folio is about to get a place in swap. */
struct latr_swap_entry {
	struct folio *folio;
	bool refused;		/* out: say that there is none */
};

LATR_WRAPPED(swap_entry, latr_swap_entry, long);

/* A setting of a version 1 memory cgroup is written. Lingers. */
struct latr_limit_write {
	struct mem_cgroup *memcg;
};

LATR_WRAPPED(limit_write, latr_limit_write, ssize_t);

/* A cgroup's counter, and each one above it, is about to be charged. This comes in any context, even an NMI. */
struct latr_charge {
	struct page_counter *counter;
	unsigned long pages;
	bool made;		/* out: the handler has made the charge */
};

LATR_WRAPPED(charge, latr_charge, bool);

/* The OOM killer is about to choose a victim. The result says whether there is progress. */
struct latr_oom {
	const struct oom_control *control;
};

LATR_WRAPPED(oom, latr_oom, bool);

/* Whatever moves, splits or merges pages */

/* Isolated folios are about to migrate, and those that do not stay in @folios. */
struct latr_migration {
	struct list_head *folios;
	int reason;		/* for any but MR_COMPACTION, the call lingers */
};

LATR_WRAPPED(migration, latr_migration, int);

/* CMA or memory hot-remove begins to empty these frames, or looks whether it has. */
LATR_PRECEDED(isolation, latr_on_frames);
/* A frame is taken out of use for a hardware error. */
LATR_PRECEDED(bad_frame, latr_on_frames);
/* MADV_COLLAPSE, on a mapping of this file. */
LATR_PRECEDED(file_collapse, latr_on_file);
/* Anonymous pages are about to become one huge page. The caller may be no user of @mm. */
LATR_PRECEDED(collapse, latr_on_range);

/* KSM is about to write-protect a small page, and to merge it. */
struct latr_merge {
	struct vm_area_struct *vma;
	struct folio *folio;
};

LATR_WRAPPED(merge, latr_merge, int);

/* AutoNUMA makes part of a VMA inaccessible. The result is the number of pages changed. */
struct latr_numa_scan {
	struct vm_area_struct *vma;
	unsigned long start, end;
};

LATR_WRAPPED(numa_scan, latr_numa_scan, unsigned long);

/* A fault on such a page, under the lock of @pte. The result is its new node, or NUMA_NO_NODE. */
struct latr_hint_fault {
	struct mm_struct *mm;
	struct folio *folio;
	pte_t pte;
	bool no_sample;		/* out: no scan has asked for this fault, so the page stays */
};

LATR_WRAPPED(hint_fault, latr_hint_fault, int);

/* A look at a page, on a kernel where that would take a PROT_NONE page for a missing one. */
struct latr_page_lookup {
	struct mm_struct *mm;
	unsigned long address;
	bool even_prot_none;	/* out */
};

LATR_WRAPPED(page_lookup, latr_page_lookup, struct page *);

/* Files */

/* Seals are about to be added to a memfd. */
struct latr_seal {
	struct address_space *mapping;
	unsigned int seals;
};

LATR_WRAPPED(seal, latr_seal, long);

/* The kernel drops those pages of a file that are easy to drop. */
LATR_PRECEDED(invalidation, latr_on_file);
/* MADV_COLD or MADV_PAGEOUT, on a mapping of this file. */
LATR_PRECEDED(eviction, latr_on_file);
/* A hole is punched into part of a locked folio. */
LATR_PRECEDED(hole, latr_on_folio);
/* Pages leave the page cache whatever their references, as for truncation or O_DIRECT. Lingers. */
LATR_WRAPPED(removal, latr_on_file, int);

/* Dirty pages of a file are about to be written. Lingers. */
struct latr_writeback {
	struct address_space *mapping;
	const struct writeback_control *control;
};

LATR_WRAPPED(writeback, latr_writeback, int);

/* The PTEs of a locked folio are about to be made clean and read-only. */
LATR_PRECEDED(cleaning, latr_on_folio);

/* Faults on anonymous memory */

/* One that may get a huge page. */
LATR_PRECEDED(huge_fault, latr_fault);
/* One where there may be no page yet. The kernel keeps one that a handler maps. Lingers. */
LATR_WRAPPED(anonymous_fault, latr_fault, unsigned int);
/* A write to the shared zero page, where no userfaultfd is armed. latr_proceed() drops the lock of its PTE. */
LATR_WRAPPED(zero_page_write, latr_fault, unsigned int);

/* Advice */

/* madvise(), for some of the caller's own memory. Lingers. */
struct latr_advice {
	unsigned long start;
	size_t length;
	int advice;
};

LATR_WRAPPED(advice, latr_advice, long);

/* process_madvise() with no flags, on a kernel where that can purge. Lingers. */
struct latr_vector_advice {
	int pidfd;
	const struct iovec __user *vector;
	size_t nr;
	int advice;
};

LATR_WRAPPED(vector_advice, latr_vector_advice, long);

/*
 * The kernel clears PTEs of one VMA, as for MADV_DONTNEED. A filter may pick only anonymous memory
 * of a process that has no MMU notifier.
 */
struct latr_zap {
	struct vm_area_struct *vma;
	bool needs_no_flush;	/* out: no TLB can hold these PTEs */
	bool spared;		/* after latr_proceed(): whether that has saved a flush */
};

LATR_WRAPPED(zap, latr_zap, void);

/* Whatever can tell a page of zeroes from a missing one */

enum latr_walk_purpose {
	LATR_WALK_OTHER,	/* only counts memory, and may not be allowed to sleep */
	LATR_WALK_LOOKS,	/* mincore(), pagemap, mbind(), MADV_COLD and MADV_PAGEOUT */
	LATR_WALK_LOCKS,	/* mlock() */
	LATR_WALK_FREES,	/* MADV_FREE */
	LATR_WALK_TRACKS,	/* /proc/PID/clear_refs */
};

/* A walk of the page tables, for any purpose but LATR_WALK_OTHER. */
struct latr_walk {
	struct mm_struct *mm;
	unsigned long start, end;
	enum latr_walk_purpose purpose;
};

LATR_WRAPPED(walk, latr_walk, int);

/* fork() is about to copy the PTEs of a VMA of this parent, and has that VMA locked. */
LATR_PRECEDED(fork, latr_on_space);
/* The same for mremap(), which is about to move them. */
LATR_PRECEDED(remap, latr_on_space);
LATR_PRECEDED(core_dump, latr_on_space);
/* move_pages(). The kernel has yet to check that the caller may look at this process. */
LATR_PRECEDED(page_query, latr_on_process);
/* MAP_POPULATE, mlock(), MADV_POPULATE_READ and MADV_POPULATE_WRITE. */
LATR_PRECEDED(populate, latr_on_range);

/* The kernel takes references to the pages of a range. */
struct latr_taking {
	struct mm_struct *mm;
	unsigned long start, end;
	unsigned int flags;	/* FOLL_* */
	struct page **pages;	/* for fast_taking */
};

LATR_PRECEDED(pinning, latr_taking);
/* This way looks only at the page tables. The result counts the pages taken. Lingers. */
LATR_WRAPPED(fast_taking, latr_taking, int);

LATR_PRECEDED(new_userfaultfd, latr_on_space);
/* Here @mm is the one that the userfaultfd serves. It comes from a copied layout, so is only a key. */
LATR_PRECEDED(userfaultfd_ioctl, latr_on_space);
/* The caller, or part of its memory, gets a policy other than the default. */
LATR_PRECEDED(memory_policy, latr_on_space);
/* An MMU notifier is about to be registered. */
LATR_PRECEDED(new_notifier, latr_on_space);

/* Whatever changes the cgroup or the nodes of a task's next page */

/* A task moves to another cgroup, under the cgroups' locks. The result is 0 or an error. */
struct latr_cgroup_move {
	struct task_struct *task;
};

LATR_WRAPPED(cgroup_move, latr_cgroup_move, int);

/* A new thread of the caller's is put into a cgroup of its own, by CLONE_INTO_CGROUP. */
LATR_WRAPPED(thread_placement, latr_on_nothing, void);
/* A thread of this address space has got new nodes from its cpuset. */
LATR_PRECEDED(rebinding, latr_on_space);

#endif /* LATR_EVENTS_H */
