// SPDX-License-Identifier: GPL-2.0
/*
 * The self-test of the unmap mechanism.
 *
 * For a backstop, a check sets a trap: it quarantines one page with a generation that is
 * never reached. Only a backstop that covers that page empties the quarantine again.
 */
#include "base/latr.h"

#include <linux/pagemap.h>

#include "compat/hooks/unmap.h"
#include "unmap/client.h"
#include "unmap/pieces.h"

LATR_IMPORT(_install_special_mapping, struct vm_area_struct *, struct mm_struct *,
	    unsigned long, unsigned long, unsigned long, const struct vm_special_mapping *);
LATR_SYSCALL(brk);
LATR_SYSCALL(prlimit64);
LATR_SYSCALL(setrlimit);

struct latr_symbol *const latr_unmap_check_symbols[] = {
	&latr_symbol(_install_special_mapping),
	latr_syscall_symbol(brk),
	latr_syscall_symbol(prlimit64),
	latr_syscall_symbol(setrlimit),
	NULL
};

static void set_trap(struct latr_unmaps *unmaps, unsigned long address)
{
	latr_quarantine_add(&unmaps->quarantine, address, address + PAGE_SIZE, S64_MAX);
}

static bool sprung(struct latr_unmaps *unmaps)
{
	return latr_quarantine_empty(&unmaps->quarantine);
}

static bool mmap_flushes(void *unmaps, unsigned long area)
{
	set_trap(unmaps, area);
	return latr_try_map(area, LATR_PRIVATE) && sprung(unmaps);
}

static bool brk_flushes(void *unmaps, unsigned long area)
{
	current->mm->start_brk = area;
	current->mm->brk = area;
	set_trap(unmaps, area);
	return latr_try(latr_syscall(brk, area + PAGE_SIZE) == area + PAGE_SIZE) && sprung(unmaps);
}

static bool mremap_growth_flushes(void *unmaps, unsigned long area)
{
	latr_try_map(area, LATR_PRIVATE);
	set_trap(unmaps, area + PAGE_SIZE);
	return latr_try_remap(area, 2 * PAGE_SIZE, 0, 0) && sprung(unmaps);
}

static bool mremap_move_flushes(void *unmaps, unsigned long area)
{
	latr_try_map(area, LATR_PRIVATE);
	set_trap(unmaps, area + SZ_1M);
	return latr_try_remap(area, PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, area + SZ_1M) &&
	       sprung(unmaps);
}

static bool special_mapping_flushes(void *unmaps, unsigned long area)
{
	static struct page *no_pages[1];
	static const struct vm_special_mapping special = { .name = "[latr]", .pages = no_pages };
	struct vm_area_struct *vma;

	set_trap(unmaps, area);
	mmap_write_lock(current->mm);
	vma = latr_call(_install_special_mapping)(current->mm, area, PAGE_SIZE, 0, &special);
	mmap_write_unlock(current->mm);
	return latr_try(!IS_ERR(vma)) && sprung(unmaps);
}

static bool stacks_flush(void *unmaps, unsigned long area)
{
	unsigned long stack = area + SZ_1M;

	set_trap(unmaps, area);
	if (!latr_try_map(stack, LATR_PRIVATE | MAP_GROWSDOWN) || !sprung(unmaps))
		return false;
	set_trap(unmaps, stack - PAGE_SIZE);
	return latr_try_touch(stack - PAGE_SIZE) && sprung(unmaps);
}

/* A soft limit above the hard one gets as far as the hook, and is then refused. */
static bool stack_limit_is_seen(void *unmaps, unsigned long area)
{
	return latr_try_map(area, LATR_PRIVATE) && latr_try(!put_user(1, (char __user *)area)) &&
	       latr_enters(do_prlimit, latr_syscall(setrlimit, RLIMIT_STACK, area)) &&
	       latr_enters(do_prlimit, latr_syscall(prlimit64, 0, RLIMIT_STACK, area));
}

static bool mmap_is_steered(void *share, unsigned long area)
{
	unsigned long first = latr_try_map(0, LATR_PRIVATE), second;
	struct latr_unmaps *unmaps = share;

	if (!first || !latr_try_unmap(first, PAGE_SIZE) || !latr_try(latr_gaps_reserve(&unmaps->gaps)))
		return false;
	set_trap(unmaps, first);
	second = latr_try_map(0, LATR_PRIVATE);
	latr_quarantine_clear(&unmaps->quarantine);
	return second && second != first;
}

static struct mm_struct *scratch_mm;

static bool is_scratch(struct mm_struct *mm, const struct latr_unmap *unmap)
{
	return mm == READ_ONCE(scratch_mm);
}

static enum latr_stat never_room(struct latr_unmaps *unmaps)
{
	return LATR_NOT_OURS;
}

static enum latr_stat never_defer(struct latr_mm *record, const struct cpumask *cpus,
				  const struct flush_tlb_info *info)
{
	return LATR_NOT_OURS;
}

/* The second of two VMAs must be judged, and the mark of a plain one must be armed and then end. */
static bool munmap_is_marked(void *share, unsigned long area)
{
	static struct latr_unmap_client client = {
		.accepts = is_scratch, .make_room = never_room, .take_flush = never_defer,
	};
	struct latr_unmaps *unmaps = share;
	const struct latr_mark *mark = &unmaps->mark;
	bool passed;

	latr_try_map(area, LATR_PRIVATE);
	latr_try_map(area + PAGE_SIZE, MAP_SHARED | MAP_ANONYMOUS);
	WRITE_ONCE(scratch_mm, current->mm);
	latr_unmap_client_add(&client);
	passed = latr_try_unmap(area, 2 * PAGE_SIZE) && mark->start == area &&
		 mark->end == area + 2 * PAGE_SIZE && mark->fallback == LATR_FALLBACK_SHARED_WRITE &&
		 !unmaps->share.record->deferring && latr_try_map(area, LATR_PRIVATE) &&
		 latr_try_unmap(area, PAGE_SIZE) && mark->armed && !unmaps->share.record->deferring;
	/* Nobody can read the counters meanwhile. */
	if (passed)
		latr_count_many(LATR_FALLBACK_SHARED_WRITE, -1);
	WRITE_ONCE(unmaps->share.record->deferring, NULL);
	latr_unmap_client_remove(&client);
	return passed;
}

/* The file behind a shared anonymous mapping, for the drains. The scratch address space keeps it. */
static struct address_space *new_file(unsigned long area)
{
	struct address_space *mapping;

	if (!latr_try_map(area, MAP_SHARED | MAP_ANONYMOUS))
		return NULL;
	mmap_read_lock(current->mm);
	mapping = vma_lookup(current->mm, area)->vm_file->f_mapping;
	mmap_read_unlock(current->mm);
	return mapping;
}

static bool truncation_is_seen(void *unused, unsigned long area)
{
	struct address_space *mapping = new_file(area);

	return mapping &&
	       latr_enters(truncate_inode_pages_range, truncate_inode_pages(mapping, 0)) &&
	       latr_enters(truncate_inode_pages_range, truncate_pagecache(mapping->host, 0)) &&
	       latr_enters(truncate_inode_pages_range,
			   truncate_pagecache_range(mapping->host, 0, PAGE_SIZE - 1));
}

static bool hole_is_seen(void *unused, unsigned long area)
{
	struct address_space *mapping = new_file(area);

	return mapping && latr_try_touch(area) &&
	       latr_enters(truncate_inode_partial_folio, truncate_inode_pages_range(mapping, 1, 2));
}

static bool invalidation_is_seen(void *unused, unsigned long area)
{
	struct address_space *mapping = new_file(area);

	return mapping && latr_enters(invalidate_inode_pages2_range, invalidate_inode_pages2(mapping));
}

const struct latr_check latr_unmap_checks[] = {
	{ "munmap", munmap_is_marked },
	{ "mmap", mmap_flushes },
	{ "brk", brk_flushes },
	{ "mremap in place", mremap_growth_flushes },
	{ "mremap to a new address", mremap_move_flushes },
	{ "the kernel's own mappings", special_mapping_flushes },
	{ "stack growth", stacks_flush },
	{ "the stack's limit", stack_limit_is_seen },
	{ "the search for free addresses", mmap_is_steered },
	{ "truncation", truncation_is_seen },
	{ "a hole in a file", hole_is_seen },
	{ "direct I/O", invalidation_is_seen },
	{}
};

static bool layout_fits(void *unused, unsigned long area)
{
	if (!latr_try_map(area, LATR_PRIVATE))
		return false;
	latr_unmap_layout_watch(area, PAGE_SIZE);
	latr_try_unmap(area, PAGE_SIZE);
	return latr_unmap_layout_fits();
}

const struct latr_check latr_unmap_layout_checks[] = { { "munmap", layout_fits }, {} };
