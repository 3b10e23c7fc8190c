// SPDX-License-Identifier: GPL-2.0
/* Why latr leaves a call to the kernel, in words. Each fallback_ counter of the module needs a row. */
#include <string.h>

#include "top/reasons.h"
#include "util/util.h"

static const struct reason reasons[] = {
	{ "busy", "another thread or process was using what latr needed", NULL },
	{ "map_count", "the process has as many gaps between its mappings as latr allows itself", NULL },
	{ "mapping", "latr leaves such memory alone: driver memory, hugetlb, DAX, userfaultfd, protection keys, and in a purge also files and locked memory",
	  NULL },
	{ "mid_unmap", "the kernel had to flush before the unmap was finished", NULL },
	{ "no_memory", "latr could not allocate memory for its own records",
	  "Relieve the memory pressure." },
	{ "no_room", "latr already held as much as it may",
	  "Raise budget_kb in /etc/latr.conf, or the module parameter ring_states." },
	{ "notifier", "a device or a virtual machine shares the memory of the process (KVM, RDMA, a GPU)",
	  NULL },
	{ "page", "the pages are shared since a fork, in swap or part of a huge page; or in a purge write-protected, pinned or clean", NULL },
	{ "paused", "the file was being sealed, the pages were being inspected or moved, the cgroup was nearly full, or the machine was suspending",
	  NULL },
	{ "policy", "few pages are used again, or one flush serves many, so avoiding it would cost more than it saves",
	  "To avoid the interrupts whatever the cost, set `policy = always` in /etc/latr.conf." },
	{ "shared_write", "the mapping is shared, and of memory or a file that the process can write",
	  "If the program only reads the file, open it with O_RDONLY." },
	{ "stack", "a stack could grow to the unmapped addresses",
	  "If the stack is unlimited, limit it with `ulimit -s`." },
	{ "too_large", "the call gives back more memory than latr holds at once",
	  "Raise budget_kb for munmap (it helps up to 16 MiB), and dontneed_max_kb too for madvise." },
	{ "watched", "the process has had a userfaultfd, a memory policy, soft-dirty tracking or threads in different cpusets, which could tell what latr does",
	  NULL },
};

/* NULL if the module is newer than this table. */
const struct reason *find_reason(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (!strcmp(name, reasons[i].name))
			return &reasons[i];
	return NULL;
}
