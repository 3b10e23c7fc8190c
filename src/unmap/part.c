// SPDX-License-Identifier: GPL-2.0
/*
 * The unmap mechanism as a part, and its self-test. unmaps.h has the overview.
 *
 * For a backstop, a check sets a trap: it quarantines one page with a generation that is
 * never reached. Only a backstop that covers that page empties the quarantine again.
 */
#include "base/latr.h"

#include <linux/pagemap.h>

#include "compat/compat.h"
#include "core/drain.h"
#include "hooks/syscall.h"
#include "unmap/unmaps.h"

LATR_IMPORT(_install_special_mapping, struct vm_area_struct *, struct mm_struct *,
	    unsigned long, unsigned long, unsigned long, const struct vm_special_mapping *);
LATR_SYSCALL(brk);
LATR_SYSCALL(prlimit64);
LATR_SYSCALL(setrlimit);

static struct latr_symbol *const check_symbols[] = {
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
	       latr_raises(stack_limit, latr_syscall(setrlimit, RLIMIT_STACK, area)) &&
	       latr_raises(stack_limit, latr_syscall(prlimit64, 0, RLIMIT_STACK, area));
}

static bool mmap_is_steered(void *share, unsigned long area)
{
	unsigned long first = latr_try_map(0, LATR_PRIVATE), second;
	u64 steered = latr_stat_sum(LATR_STEERED);
	struct latr_unmaps *unmaps = share;

	if (!first || !latr_try_unmap(first, PAGE_SIZE) || !latr_try(latr_gaps_reserve(&unmaps->gaps)))
		return false;
	set_trap(unmaps, first);
	second = latr_try_map(0, LATR_PRIVATE);
	latr_quarantine_clear(&unmaps->quarantine);
	latr_stat_restore(LATR_STEERED, steered);
	return second && second != first;
}

/* The second of two VMAs must be judged, and the claim on a plain one must be granted and then end. */
static bool munmap_is_marked(void *unused, unsigned long area)
{
	struct latr_unmaps *unmaps = latr_try_share(&latr_unmaps_kind);
	const struct latr_mark *mark;

	if (!unmaps)
		return false;
	mark = &unmaps->mark;
	latr_try_map(area, LATR_PRIVATE);
	latr_try_map(area + PAGE_SIZE, MAP_SHARED | MAP_ANONYMOUS);
	unmaps->on_trial = container_of(latr_part_under_test, struct latr_feature, part);
	if (!latr_try_unmap(area, 2 * PAGE_SIZE) || mark->fallback != LATR_FALLBACK_SHARED_WRITE)
		return false;
	latr_count_many(LATR_COUNTER_OF_FALLBACK_SHARED_WRITE, -1);
	return mark->start == area && mark->end == area + 2 * PAGE_SIZE && latr_try_map(area, LATR_PRIVATE) &&
	       latr_try_unmap(area, PAGE_SIZE) && !xchg(&unmaps->mark.task, NULL) && mark->feature &&
	       (mark->fallback == LATR_GO_AHEAD || mark->fallback == LATR_NOT_OURS);
}

/* These need the feature's own subscribers, so they run as it starts. */
const struct latr_check latr_mark_checks[] = { { "munmap", munmap_is_marked }, {} };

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
	       latr_raises(removal, truncate_inode_pages(mapping, 0)) &&
	       latr_raises(removal, truncate_pagecache(mapping->host, 0)) &&
	       latr_raises(removal, truncate_pagecache_range(mapping->host, 0, PAGE_SIZE - 1));
}

static bool hole_is_seen(void *unused, unsigned long area)
{
	struct address_space *mapping = new_file(area);

	return mapping && latr_try_touch(area) &&
	       latr_raises(hole, truncate_inode_pages_range(mapping, 1, 2));
}

static bool invalidation_is_seen(void *unused, unsigned long area)
{
	struct address_space *mapping = new_file(area);

	return mapping && latr_raises(removal, invalidate_inode_pages2(mapping));
}

static const struct latr_check checks[] = {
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

static const struct latr_check layout_checks[] = { { "munmap", layout_fits }, {} };

/* That check must pass before the hooks are attached, so it is a part of its own. */
static struct latr_part layout_part = { .checks = layout_checks };

static void init_share(struct latr_share *share)
{
	raw_spin_lock_init(&container_of(share, struct latr_unmaps, share)->spare.lock);
}

static void free_share(struct latr_share *share)
{
	struct latr_unmaps *unmaps = container_of(share, struct latr_unmaps, share);

	latr_assert(!unmaps->spare.table && !unmaps->spare.taken && !unmaps->mark.task);
	latr_gaps_free(&unmaps->gaps);
}

struct latr_share_kind latr_unmaps_kind = {
	.size = sizeof(struct latr_unmaps),
	.init = init_share,
	.free = free_share,
};

/* No unmap was seen while the mechanism was off, so any fence may be gone. */
static int forget_fences(void)
{
	struct latr_mm *record;

	rcu_read_lock();
	latr_for_each_record(record) {
		struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);

		if (unmaps)
			WRITE_ONCE(unmaps->fence, 0);
	}
	rcu_read_unlock();
	return 0;
}

struct latr_part latr_unmap_part = {
	.needs = LATR_NEEDS(&layout_part, &latr_pressure_part),
	.hooks.subscribers = LATR_SUBSCRIBERS(latr_mark_subscribers, latr_backstop_subscribers,
					      latr_steering_subscribers, latr_spare_subscribers,
					      latr_page_cache_subscribers),
	.hooks.imports = LATR_IMPORTS(latr_gap_symbols, latr_spare_symbols, latr_gather_symbols, check_symbols),
	.checks = checks,
	.share = &latr_unmaps_kind,
	.bypass = latr_platform_flush_bypass,
	.start = forget_fences,
};
