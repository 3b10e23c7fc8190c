// SPDX-License-Identifier: GPL-2.0
/* Nothing fails because a page is held. */
#include <linux/mempolicy.h>
#include <linux/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "lab.h"

static void drop_caches(int file)
{
	(void)file;
	put("/proc/sys/vm/drop_caches", "1");
}

TEST(drop_caches_drops_held_pages, SPARE_MACHINE, .guards = "INVALIDATE",
	.shows = "munmap_deferred", .rounds = 10)
{
	check_drops_held_page(drop_caches);
}

TEST(hole_in_a_held_huge_page_frees_blocks, SPARE_MACHINE, .guards = "LIVES_ON,TRUNCATE",
	.shows = "munmap_deferred", .rounds = 10)
{
	struct stat status;
	int file;

	need_huge_pages();
	put("/sys/kernel/mm/transparent_hugepage/shmem_enabled", "always");
	file = memfd_create("test", 0);
	/* Some kernels give a write no larger a folio than it needs. */
	NEED(!fallocate(file, 0, 0, HUGE));
	fill_file(file, PAGE);
	put("/sys/kernel/mm/transparent_hugepage/shmem_enabled", "never");
	NEED(!fstat(file, &status) && status.st_blocks == HUGE / 512);

	unmap(map_used(NULL, PAGE), PAGE);
	hold_file_pages(file, PAGE);
	NEED(!fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, MIB, MIB));
	CHECK(!fstat(file, &status) && status.st_blocks == MIB / 512);
	close(file);
}

/* A full tmpfs makes room by splitting the huge pages that reach beyond the ends of their files. */
TEST(huge_tmpfs_has_room_after_munmap, SPARE_MACHINE, .guards = "LIVES_ON", .shows = "fallback_page",
	.rounds = 3)
{
	struct stat status;
	int first, second;

	need_huge_pages();
	mkdir("/tmp/huge", 0700);
	NEED(!mount("tmpfs", "/tmp/huge", "tmpfs", 0, "huge=always,size=2M"));
	first = open("/tmp/huge/first", O_CREAT | O_RDWR, 0600);
	second = open("/tmp/huge/second", O_CREAT | O_RDWR, 0600);
	NEED(!umount2("/tmp/huge", MNT_DETACH) && !fstat(fill_file(first, PAGE), &status));
	if (status.st_blocks != HUGE / 512)
		finish(SKIPPED, "this kernel gives a write no larger a folio than it needs");
	hold_file_pages(first, PAGE);
	CHECK(write(second, "", 1) == 1);
}

/* Another mapping of the same file keeps the page in use. */
static char *map_held_page(int file)
{
	char *view = map_file(file, PAGE, PROT_READ);

	hold_file_pages(file, PAGE);
	return view;
}

TEST(held_page_can_be_paged_out, KNOWN_MACHINE, .guards = "EVICT", .shows = "munmap_deferred",
	.rounds = 10)
{
	int file = disk_file(PAGE);
	char *view = map_held_page(file);

	NEED(!madvise(view, PAGE, MADV_PAGEOUT));
	CHECK(!resident(view));
	close(file);
}

TEST(held_page_can_be_taken_offline, SPARE_MACHINE, .guards = "OFFLINE", .shows = "munmap_deferred",
	.rounds = 3)
{
	char *view = map_held_page(memory_file(PAGE));

	CHECK(!madvise(view, PAGE, MADV_SOFT_OFFLINE) && peer_read(view) == OLD);
}

TEST(held_page_migrates, KNOWN_MACHINE, .guards = "MIGRATE", .shows = "munmap_deferred",
	.rounds = 10)
{
	int file = memory_file(PAGE), node = 1, status = -1;
	char *view = map_held_page(file);

	need_second_node();
	CHECK(!syscall(SYS_move_pages, 0, 1, &view, &node, &status, MPOL_MF_MOVE_ALL));
	CHECK(status == node && peer_read(view) == OLD);
	close(file);
}

TEST(held_pages_of_shared_memory_can_be_collapsed, SPARE_MACHINE, .guards = "COLLAPSE",
	.shows = "munmap_deferred", .rounds = 3)
{
	int file = memory_file(HUGE);

	need_huge_pages();
	map_at(ARENA, HUGE, READ_WRITE, MAP_SHARED | MAP_POPULATE, file);
	hold_file_pages(file, PAGE);
	CHECK(!madvise(ARENA, HUGE, MADV_COLLAPSE));
	close(file);
}

/* Two rounds' memory does not fit, so held pages would bring the OOM killer. */
static void map_and_unmap(void)
{
	size_t size = 2 * MIB + 256 * 1024;

	for (int i = 0; i < 20; i++)
		unmap(map_used(NULL, size), size);
}

TEST(held_pages_never_overflow_a_4_mib_cgroup, SPARE_MACHINE, .guards = "OOM,RECLAIM",
	.shows = "munmap_deferred", .rounds = 1)
{
	hold_for_long();
	in_4_mib_cgroup(map_and_unmap);
}

TEST(held_pages_cause_no_oom_event, SPARE_MACHINE, .guards = "RECLAIM", .shows = "munmap_deferred",
	.rounds = 1)
{
	hold_for_long();
	in_4_mib_cgroup(map_and_unmap);
	CHECK(!oom_events());
}

TEST(oom_killer_spares_a_cgroup_that_held_pages_have_filled, SPARE_MACHINE, .guards = "RECLAIM,OOM",
	.shows = "munmap_deferred", .rounds = 1)
{
	hold_for_long();
	in_4_mib_cgroup(map_and_unmap);
}

/* Two huge pages do not fit, and without MADV_HUGEPAGE a fault does not reclaim for one. */
TEST(held_page_does_not_cost_the_next_mapping_its_huge_page, SPARE_MACHINE, .guards = "HUGE_FAULT",
	.shows = "munmap_deferred", .rounds = 1)
{
	long before = huge_faults();
	bool on_advice = file_has(HUGE_PAGES, "[madvise]");

	/* With advice, the fault would reclaim, and so get the held pages in any case. */
	put(HUGE_PAGES, "always");
	put("/proc/sys/vm/compact_memory", "1");
	hold_for_long();
	enter_cgroup("4M", "0");
	for (int i = 0; i < 10; i++) {
		char *memory = map_fresh(ARENA + i * HUGE, HUGE);

		peer_write(memory, OLD);
		unmap(memory, HUGE);
	}
	if (on_advice)
		put(HUGE_PAGES, "madvise");
	CHECK(huge_faults() - before >= 10);
}

TEST(exit_leaves_no_state_pending, KNOWN_MACHINE, .guards = "EXIT", .shows = "munmap_deferred",
	.rounds = 10)
{
	pid_t child;

	hold_for_long();
	child = fork();
	if (!child) {
		/* The parent's peer has the same CPU, so this one gets it only at times. */
		start_peer();
		for (int tries = 0; tries < 100 && !counter("pending_states"); tries++)
			unmap(map_used(NULL, PAGE), PAGE);
		_exit(PASSED);
	}
	CHECK(child_passed(child));
	CHECK(!counter("pending_states"));
}
