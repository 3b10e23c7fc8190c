// SPDX-License-Identifier: GPL-2.0
/*
 * The core's self-test: the ways of emptying a file that could have its hooked function inlined.
 * The file is the one behind a shared anonymous mapping.
 */
#include "base/latr.h"

#include <linux/pagemap.h>

#include "core/drain/triggers.h"
#include "core/selftest.h"

/* The scratch address space keeps the file. */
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

const struct latr_check latr_drain_checks[] = {
	{ "truncation", truncation_is_seen },
	{ "a hole in a file", hole_is_seen },
	{ "direct I/O", invalidation_is_seen },
	{}
};
