// SPDX-License-Identifier: GPL-2.0
/* Rules 3 and 5: what must stay synchronous does, beside calls that are deferred. */
#include <linux/membarrier.h>
#include <linux/perf_event.h>

#include "harness/steps.h"

TEST(no_store_reaches_a_file_after_munmap, FILES, .guards = "SHARED_WRITE",
	.shows = "munmap_deferred fallback_shared_write")
{
	int file = disk_file(PAGE);
	char *memory = map_file(file, PAGE, READ_WRITE), byte;

	defer_another();
	/* The kernel flushes early for a dirty page, so the guard shows on a clean one. */
	check_unmap_faults_at_once(map_file(file, PAGE, READ_WRITE), PAGE);
	peer_touch(memory, PAGE);
	unmap(memory, PAGE);
	peer_write(memory, STORED);
	CHECK(pread(file, &byte, 1, 0) == 1 && byte == OLD);
	close(file);
}

/* As a sandbox lends a page: it takes the view away, and then puts other data there. */
TEST(view_of_a_writable_file_never_shows_what_is_written_after_munmap, NOTHING,
	.guards = "SHARED_WRITE", .shows = "munmap_deferred fallback_shared_write")
{
	int file = memory_file(PAGE);
	char *view = map_at(NULL, PAGE, PROT_READ, MAP_SHARED, file);

	defer_another();
	NEED(peer_read(view) == OLD);
	unmap(view, PAGE);
	NEED(pwrite(file, &(char){ NEW }, 1, 0) == 1);
	CHECK(peer_read(view) == FAULT);
	close(file);
}

/* The kernel gives such a mapping no VM_SHARED, as nothing can be written through that descriptor. */
TEST(shared_view_of_a_file_opened_for_reading_is_deferred, NOTHING, .shows = "munmap_deferred")
{
	int writable = memory_file(PAGE), file;
	char path[32], *view;

	sprintf(path, "/proc/self/fd/%d", writable);
	file = open(path, O_RDONLY);
	view = map_at(NULL, PAGE, PROT_READ, MAP_SHARED, file);
	CHECK(peer_read(view) == OLD);
	unmap(view, PAGE);
	CHECK(try_read(view) == FAULT);
	close(file);
	close(writable);
}

TEST(no_thread_uses_an_unmapped_page_after_membarrier, NOTHING, .guards = "MEMBARRIER",
	.shows = "munmap_deferred forced_membarrier")
{
	char *memory;
	long flushes;

	need_call(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0), "membarrier()");
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	NEED(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	CHECK(peer_read(memory) == FAULT);
	/* With nothing unmapped since, the next one costs no flush. */
	flushes = counter("forced_membarrier");
	NEED(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
	CHECK(site.in_use || counter("forced_membarrier") == flushes);
}

TEST(one_writable_file_keeps_the_whole_munmap_synchronous, FILES, .guards = "SHARED_WRITE",
	.shows = "munmap_deferred fallback_shared_write")
{
	int file = disk_file(PAGE);

	defer_another();
	map_used(ARENA, 3 * PAGE);
	map_at(ARENA + PAGE, PAGE, READ_WRITE, MAP_SHARED, file);
	CHECK(peer_read(ARENA + PAGE) == OLD);
	unmap(ARENA, 3 * PAGE);
	CHECK(peer_read(ARENA + PAGE) == FAULT);
	close(file);
}

TEST(mapping_with_an_unknown_flag_faults_at_once, NOTHING, .guards = "RECOGNISE",
	.shows = "munmap_deferred fallback_mapping")
{
	char *memory = map_used(NULL, PAGE);

	trap_missing(memory, PAGE);
	defer_another();
	check_unmap_faults_at_once(memory, PAGE);
}

TEST(driver_memory_faults_at_once, NOTHING, .shows = "munmap_deferred fallback_mapping")
{
	struct perf_event_attr dummy = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(dummy),
		.config = PERF_COUNT_SW_DUMMY,
	};
	int event = need_call(syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0), "perf_event_open()");

	defer_another();
	check_unmap_faults_at_once(map_at(ARENA, PAGE, PROT_READ, MAP_SHARED, event), PAGE);
	close(event);
}

TEST(munmap_over_the_budget_faults_at_once, NOTHING, .guards = "BUDGET",
	.shows = "munmap_deferred fallback_too_large")
{
	tune("budget_kb", 16);
	defer_another();
	check_unmap_faults_at_once(map_used(NULL, 8 * PAGE), 8 * PAGE);
}

/* A ring frees a state under a spinlock, which must not be held for long. */
TEST(munmap_over_16_mib_faults_at_once_whatever_the_budget, NOTHING, .guards = "STATE_CAP",
	.shows = "munmap_deferred fallback_too_large", .rounds = 3)
{
	tune("budget_kb", 65536);
	defer_another();
	for (int i = 0; i < 9; i++)
		map_huge(ARENA + i * HUGE);
	check_unmap_faults_at_once(ARENA, 9 * HUGE);
}

TEST(map_fixed_over_a_live_mapping_faults_at_once, NOTHING, .guards = "ONLY_MUNMAP",
	.shows = "munmap_deferred")
{
	char *memory = map_used(NULL, PAGE);

	defer_another();
	map_at(memory, PAGE, PROT_NONE, PRIVATE, -1);
	CHECK(peer_read(memory) == FAULT);
}

TEST(what_mremap_cuts_off_faults_at_once, NOTHING, .guards = "ONLY_MUNMAP",
	.shows = "munmap_deferred")
{
	char *memory = map_used(NULL, 2 * PAGE);

	defer_another();
	CHECK(mremap(memory, 2 * PAGE, PAGE, 0) == memory);
	CHECK(peer_read(memory + PAGE) == FAULT);
}

TEST(mprotect_faults_at_once, NOTHING, .shows = "munmap_deferred")
{
	char *memory = map_used(NULL, PAGE);

	defer_another();
	CHECK(!mprotect(memory, PAGE, PROT_READ));
	CHECK(peer_write(memory, STORED) == FAULT);
}
