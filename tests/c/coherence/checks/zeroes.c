// SPDX-License-Identifier: GPL-2.0
/* Memory that was purged, or only read, looks to every observer as it does on the stock kernel. */
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lab.h"

TEST(new_virtual_machine_host_finds_purged_pages_missing, SPARE_MACHINE, .guards = "NEW_NOTIFIER",
	.shows = RELEASED, .rounds = 1)
{
	char *memory = map_retained(NULL, PAGE);

	host_virtual_machine();
	CHECK(!resident(memory));
}

/* So the JVM removes the guard pages of each thread's stack. */
TEST(purged_page_stays_retained_when_mmap_merges_its_mapping, SPARE_MACHINE, .shows = ZEROED, .rounds = 1)
{
	char *guard = map_used(ARENA, 3 * PAGE) + PAGE, *stack = guard + PAGE;
	long released = counter("dontneed_released");

	for (int i = 0; i < 40; i++) {
		NEED(!mprotect(guard, PAGE, PROT_NONE));
		peer_write(stack, STORED);
		purge(stack, PAGE);
		map_fresh(guard, PAGE);
	}
	CHECK(counter("dontneed_released") - released < 20);
	CHECK(!resident(stack));
}

/* The kernel rounds the length up, and so unmaps the VMA that begins where the length ends. */
TEST(mapping_replaced_by_a_huge_page_leaves_nothing_retained, SPARE_MACHINE, .guards = "UNLINK",
	.shows = ZEROED, .rounds = 5)
{
	char *page = map_used(ARENA + HUGE - PAGE, 2 * PAGE);

	purge(page, PAGE);
	map_at(ARENA, HUGE - PAGE, READ_WRITE, PRIVATE | MAP_HUGETLB | MAP_NORESERVE, -1);
	unmap(ARENA, HUGE);
	peer_write(map_fresh(page, PAGE), 0);
	CHECK(resident(page));
}

/* MAP_POPULATE charges the new pages with the mmap lock held. */
static void purge_and_populate(void)
{
	size_t size = 11 * RETAINED_SIZE;

	for (int i = 0; i < 5; i++) {
		map_retained(NULL, 7 * RETAINED_SIZE);
		unmap(map_at(NULL, size, READ_WRITE, PRIVATE | MAP_POPULATE, -1), size);
	}
}

TEST(retained_pages_never_overflow_a_4_mib_cgroup, SPARE_MACHINE, .guards = "OOM,RECLAIM",
	.shows = RELEASED, .rounds = 1)
{
	in_4_mib_cgroup(purge_and_populate);
}

TEST(switching_off_releases_every_page, SPARE_MACHINE, .shows = RELEASED, .rounds = 1)
{
	long with_pages, left, retained;
	char *memory = map_retained_from_rss(NULL, &with_pages);

	peer_write(memory, STORED);
	tune("features/dontneed/state", 0);
	left = anonymous_bytes();
	retained = counter("retained_bytes");
	tune("features/dontneed/state", 1);
	CHECK(!retained && left <= with_pages - (long)RETAINED_SIZE * 3 / 4 && *memory == STORED);
}

static int open_userfaultfd_unseen(void)
{
	int handler;

	tune("features/dontneed/state", 0);
	tune("features/zeropage/state", 0);
	handler = open_userfaultfd();
	tune("features/zeropage/state", 1);
	tune("features/dontneed/state", 1);
	return handler;
}

TEST(userfaultfd_opened_while_latr_was_off_counts_too, SPARE_MACHINE, .guards = "SURVEY",
	.shows = WATCHED, .rounds = 1)
{
	purge_another();
	check_written_zeroes_stay(open_userfaultfd_unseen());
}

/* The userfaultfd is older than latr's hooks, and only a child still has it open. */
TEST(userfaultfd_of_another_process_gets_its_fault, SPARE_MACHINE, .guards = "FOREIGN_USERFAULT",
	.shows = ZEROED " dontneed_released", .rounds = 1)
{
	int handler = open_userfaultfd_unseen(), go[2], done[2];
	char *memory = map_used(NULL, PAGE), byte = 0;

	NEED(!pipe(go) && !pipe(done));
	if (!fork()) {
		close(go[1]);
		NEED(read(go[0], &byte, 1) == 1);
		trap_with(handler, memory, PAGE, false);
		_exit(write(done[1], &byte, 1) != 1 || read(go[0], &byte, 1));
	}
	close(handler);
	/* After the fork, only a store makes the page this process's own again. */
	peer_write(memory, STORED);
	purge(memory, PAGE);
	NEED(write(go[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
	CHECK(peer_read(memory) == FAULT);
}

/* Another part of the huge page is under I/O for a while. */
TEST(purged_part_of_a_huge_page_is_missing_at_once, KNOWN_MACHINE, .shows = ZEROED " fallback_page",
	.rounds = 1)
{
	char *memory = memset(map_huge(ARENA), OLD, HUGE);

	purge_another();
	NEED(!madvise(memory, HUGE, MADV_NOHUGEPAGE));
	purge(memory, PAGE);
	CHECK(!number_after("/proc/self/smaps_rollup", "AnonHugePages:"));
	NEED(pin_buffer(memory + MIB) >= 0);
	trap_missing(memory, PAGE);
	CHECK(peer_read(memory) == FAULT && peer_read(memory + PAGE) == OLD);
}

/* This thread is on node 0, and so is what it has touched so far. */
static void check_next_page_is_on_node_1(char *memory)
{
	*memory = STORED;
	CHECK(node_of(memory) == 1);
}

TEST(page_purged_before_mbind_follows_the_policy, KNOWN_MACHINE, .guards = "LOOK,MEMORY_POLICY",
	.shows = ZEROED, .rounds = 1)
{
	char *memory = map_purged();

	bind_to_node_1(memory);
	check_next_page_is_on_node_1(memory);
}

TEST(page_purged_after_mbind_follows_the_policy, KNOWN_MACHINE, .guards = "SURVEY,MEMORY_POLICY",
	.shows = WATCHED, .rounds = 1)
{
	char *memory = map_used(NULL, PAGE);

	purge_another();
	bind_to_node_1(memory);
	purge(memory, PAGE);
	check_next_page_is_on_node_1(memory);
}

TEST(page_purged_before_set_mempolicy_follows_the_policy, KNOWN_MACHINE, .guards = "MEMORY_POLICY",
	.shows = ZEROED, .rounds = 1)
{
	char *memory = map_purged();

	need_second_node();
	NEED(!syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){ 2 }, 8));
	check_next_page_is_on_node_1(memory);
}

#define SIZE		(64 * PAGE)

TEST(write_after_a_read_reaches_every_thread_with_no_shootdown, KNOWN_MACHINE, .shows = GIVEN,
	.rounds = 5)
{
	long given = counter(GIVEN), returned = counter("zeropage_returned"), sent;
	char *memory = map_read(SIZE);

	sent = counter("kernel_fault");
	for (size_t offset = 0; offset < SIZE; offset += PAGE) {
		memory[offset] = NEW;
		CHECK(peer_read(memory + offset) == NEW);
	}
	if (counter(GIVEN) - given == SIZE / PAGE && counter("zeropage_returned") == returned)
		CHECK(counter("kernel_fault") - sent < 8);
}

static void read_more_than_fits(void)
{
	char *memory;

	memset(map_fresh(NULL, 2 * MIB), OLD, 2 * MIB);
	memory = map_habitual(8 * MIB);
	for (size_t offset = 0; offset < 8 * MIB; offset += PAGE)
		CHECK(try_read(memory + offset) == 0);
	memset(map_fresh(NULL, 3 * MIB / 2), OLD, 3 * MIB / 2);
}

TEST(pages_given_for_reads_never_overflow_a_4_mib_cgroup, SPARE_MACHINE, .shows = RETURNED,
	.rounds = 1)
{
	in_4_mib_cgroup(read_more_than_fits);
}

/*
 * RLIMIT_CORE counts what is written, and no holes. The rest of the process takes about 100 KiB,
 * and a huge page too if the peer's stack happened to end on the boundary of one.
 */
TEST(pages_that_were_only_read_take_no_room_in_a_core_file, SPARE_MACHINE, .guards = "CORE_DUMP",
	.shows = GIVEN, .rounds = 1)
{
	const struct rlimit any = { RLIM_INFINITY, RLIM_INFINITY };
	struct stat core;
	pid_t child;
	long huge;

	NEED(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) && !chdir("/tmp") && !setrlimit(RLIMIT_CORE, &any));
	put("/proc/sys/kernel/core_pattern", "core.reader");
	huge = huge_kib();
	child = fork();
	if (!child) {
		char *memory;

		start_peer();
		memory = map_habitual(MIB);
		for (size_t offset = 0; offset < MIB; offset += PAGE)
			try_read(memory + offset);
		abort();
	}
	NEED(!child_passed(child) && !stat("core.reader", &core) && !unlink("core.reader"));
	CHECK(core.st_blocks / 2 - huge < 512);
}

TEST(page_read_before_mbind_is_written_on_the_new_node, KNOWN_MACHINE,
	.guards = "LOOK,MEMORY_POLICY", .shows = GIVEN, .rounds = 1)
{
	char *memory = map_habitual(PAGE);

	NEED(try_read(memory) == 0);
	bind_to_node_1(memory);
	*memory = STORED;
	CHECK(node_of(memory) == 1);
}

/* For more pages the kernel allocates a list, and flushes early if that fails. */
#define CLOSED_SIZE (4 * PAGE)

TEST(closed_and_purged_memory_faults_and_then_reads_zeroes, KNOWN_MACHINE,
	.shows = "protnone_spared")
{
	char *memory = map_used(NULL, CLOSED_SIZE);
	long sent = counter("kernel_madvise");

	close_and_purge(memory, CLOSED_SIZE);
	CHECK(peer_read(memory) == FAULT);
	CHECK(counter("kernel_madvise") == sent);
	NEED(!mprotect(memory, CLOSED_SIZE, READ_WRITE));
	for (size_t offset = 0; offset < CLOSED_SIZE; offset += PAGE)
		CHECK(!resident(memory + offset) && peer_read(memory + offset) == 0);
	unmap(memory, CLOSED_SIZE);
}
