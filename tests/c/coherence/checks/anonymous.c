// SPDX-License-Identifier: GPL-2.0
/* latr holds no anonymous folio that lives on, so the kernel can do with the rest what it likes. */
#include <linux/mman.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "lab.h"

#define LIVES_ON	.guards = "LIVES_ON", .shows = "munmap_deferred fallback_page"
#define REST		(HUGE - PAGE)

/* The headers may be older than the kernel. */
struct move_request {
	unsigned long long to, from, length, mode, moved;
};

#define MOVE_PAGES	_IOWR(UFFDIO, 0x05, struct move_request)

/* Leave ARENA with all but the last page of a huge one, while latr holds other memory. */
static void trim_huge_page(void)
{
	hold_for_long();
	unmap(map_used(NULL, PAGE), PAGE);
	memset(map_huge(ARENA), OLD, HUGE);
	peer_touch(ARENA + REST, PAGE);
	unmap(ARENA + REST, PAGE);
}

static long own_kib(const char *kind)
{
	return number_after("/proc/self/smaps_rollup", kind);
}

/* Some kernels must split the page for that. The others only count its references in reclaim. */
TEST(rest_of_a_trimmed_huge_page_can_be_freed_lazily, KNOWN_MACHINE, LIVES_ON, .rounds = 5)
{
	trim_huge_page();
	free_lazily_in_kernel(map_at(ARENA + REST, 3 * MIB, READ_WRITE, PRIVATE | MAP_POPULATE, -1) - REST);
	NEED(!madvise(ARENA, REST, MADV_PAGEOUT));
	CHECK(peer_read(ARENA) == 0 && peer_read(ARENA + REST - PAGE) == 0);
	map_at(ARENA, 3 * HUGE, PROT_NONE, PRIVATE, -1);
}

TEST(rest_of_a_trimmed_huge_page_can_be_paged_out, KNOWN_MACHINE, LIVES_ON, .rounds = 3)
{
	trim_huge_page();
	NEED(!madvise(ARENA, REST, MADV_PAGEOUT));
	CHECK(own_kib("Swap:") >= (long)REST / 2048);
	CHECK(all_are(ARENA, REST, OLD));
}

TEST(rest_of_a_trimmed_huge_page_can_be_moved_by_userfaultfd, KNOWN_MACHINE, .shows = "fallback_page",
	.rounds = 3)
{
	char *target = map_fresh(ARENA + 2 * HUGE, PAGE);
	struct move_request request = { (unsigned long)target, (unsigned long)ARENA, PAGE, 0, 0 };
	int handler;

	need_kernel(6, 8);
	handler = open_userfaultfd();
	trap_with(handler, target, PAGE, false);
	trim_huge_page();
	CHECK(!ioctl(handler, MOVE_PAGES, &request) && peer_read(target) == OLD);
	close(handler);
}

/* The guest's movable zone comes first, and a long-term pin must move the page out of it. */
TEST(rest_of_a_trimmed_huge_page_can_be_pinned, KNOWN_MACHINE, LIVES_ON, .rounds = 10)
{
	trim_huge_page();
	CHECK(!close(pin_buffer(ARENA)));
}

TEST(rest_of_a_trimmed_huge_page_can_be_taken_offline, SPARE_MACHINE, .guards = "OFFLINE,LIVES_ON",
	.shows = "munmap_deferred fallback_page", .rounds = 3)
{
	trim_huge_page();
	CHECK(!madvise(ARENA, PAGE, MADV_SOFT_OFFLINE) && peer_read(ARENA) == OLD);
}

TEST(pages_that_a_child_still_maps_can_be_collapsed, KNOWN_MACHINE, .guards = "LIVES_ON",
	.shows = "fallback_page", .rounds = 3)
{
	char *memory = map_used(ARENA, 8 * PAGE), byte = 0;
	int go[2];
	pid_t child;

	need_huge_pages();
	hold_for_long();
	map_fresh(ARENA + 8 * PAGE, HUGE - 8 * PAGE);
	NEED(!pipe(go));
	child = fork();
	/* The kernel collapses only a range that has a writable page. */
	if (!child)
		_exit(read(go[0], memory, 1) != 1 || madvise(memory, HUGE, MADV_COLLAPSE));
	NEED(peer_read(memory) == OLD);
	unmap(memory, HUGE);
	NEED(write(go[1], &byte, 1) == 1);
	CHECK(child_passed(child));
}
