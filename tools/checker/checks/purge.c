// SPDX-License-Identifier: GPL-2.0
/* MADV_DONTNEED: every thread reads zeroes at once, and nobody else's data is cleared. */
#include <stdatomic.h>
#include <sys/uio.h>

#include "harness/steps.h"

TEST(every_thread_reads_zeroes_at_once, NOTHING, .guards = "ZERO", .shows = ZEROED)
{
	char *memory = map_used(NULL, 6 * PAGE);

	/* The kernel rounds the length up. */
	purge(memory + PAGE, 3 * PAGE + 1);
	check_reads_zeroes(memory + PAGE, 4 * PAGE);
	CHECK(all_are(memory, PAGE, OLD) && all_are(memory + 5 * PAGE, PAGE, OLD));
	unmap(memory, 6 * PAGE);
}

TEST(purge_across_holes_clears_each_mapping_and_reports_them, NOTHING, .guards = "ZERO",
	.shows = ZEROED)
{
	static int round;
	/* Across two page tables, with a page never touched and one only read. */
	char *start = map_fresh(ARENA + HUGE - 3 * PAGE, 6 * PAGE);

	map_used(start, 2 * PAGE);
	map_used(start + 5 * PAGE, PAGE);
	unmap(start + 2 * PAGE, PAGE);
	NEED(peer_read(start + 4 * PAGE) == 0);
	/* A page that zeropage has given sends the purge to the kernel. This puts the zero page back. */
	if (round++ % 2)
		NEED(resident(start + 4 * PAGE));
	CHECK(madvise(start, 6 * PAGE, MADV_DONTNEED) == -1 && errno == ENOMEM);
	check_reads_zeroes(start, 2 * PAGE);
	check_reads_zeroes(start + 3 * PAGE, 3 * PAGE);
}

TEST(bad_purges_fail_as_on_the_stock_kernel, NOTHING, .shows = ZEROED, .rounds = 1)
{
	char *memory = map_used(ARENA, PAGE);

	zero_another();
	CHECK(madvise(memory + 1, PAGE, MADV_DONTNEED) == -1 && errno == EINVAL);
	CHECK(madvise(memory + PAGE, PAGE, MADV_DONTNEED) == -1 && errno == ENOMEM);
	CHECK(!madvise(memory, 0, MADV_DONTNEED));
#ifdef __x86_64__
	CHECK(madvise(memory, -1UL, MADV_DONTNEED) == -1 && errno == EINVAL);
	CHECK(madvise((void *)-PAGE, 2 * PAGE, MADV_DONTNEED) == -1 && errno == EINVAL);
#endif
	CHECK(all_are(memory, PAGE, OLD));
}

/* As glibc purges the stack of a thread that ends: all of it, with its guard page. */
TEST(long_purge_of_few_pages_is_done_in_place, NOTHING, .guards = "ZERO", .shows = ZEROED,
	.rounds = 5)
{
	char *stack = map_fresh(ARENA, 8 * MIB), *top = stack + 8 * MIB;

	keep_pages_small(stack, 8 * MIB);
	NEED(!mprotect(stack, PAGE, PROT_NONE));
	peer_write(stack + 3 * MIB, OLD);
	peer_write(top - PAGE, OLD);
	purge(stack, 8 * MIB);
	check_reads_zeroes(stack + 3 * MIB, PAGE);
	check_reads_zeroes(top - PAGE, PAGE);
}

/* A page is either as it was or all zeroes, and a later store keeps it so. */
TEST(store_after_a_lazy_free_stays, NOTHING, .guards = "AGE", .shows = ZEROED " dontneed_released",
	.rounds = 1)
{
	char *memory = map_used(NULL, 2 * PAGE);

	CHECK(!madvise(memory, 2 * PAGE, MADV_FREE));
	CHECK(all_are(memory, PAGE, *memory) && peer_read(memory) == *memory);
	peer_write(memory, STORED);
	CHECK(falls_to_zero("retained_bytes"));
	NEED(!madvise(memory, 2 * PAGE, MADV_PAGEOUT));
	CHECK(peer_read(memory) == STORED && peer_read(memory + PAGE) == 0);
}

#ifdef __x86_64__
TEST(process_madvise_clears_each_range, NOTHING, .guards = "ZERO", .shows = ZEROED)
{
	char *memory = map_used(ARENA, 4 * PAGE);
	struct iovec ranges[] = {
		{ memory, PAGE }, { memory + 2 * PAGE, PAGE }, { memory + 4 * PAGE, PAGE },
	};
	int self = syscall(SYS_pidfd_open, getpid(), 0);
	long done = syscall(SYS_process_madvise, self, ranges, 2, MADV_DONTNEED, 0);

	if (done < 0 && errno == EINVAL && all_are(memory, 4 * PAGE, OLD))
		finish(SKIPPED, "this kernel's process_madvise() has no MADV_DONTNEED");
	CHECK(done == 2 * PAGE && peer_read(memory + PAGE) == OLD);
	check_reads_zeroes(memory, PAGE);
	check_reads_zeroes(memory + 2 * PAGE, PAGE);
	/* The third range is unmapped, and ends the count. */
	CHECK(syscall(SYS_process_madvise, self, ranges, 3, MADV_DONTNEED, 0) == 2 * PAGE);
	close(self);
}
#endif

static atomic_bool all_purged;

static long purge_all(void *memory)
{
	long result = madvise(memory, 4 * MIB, MADV_DONTNEED);

	all_purged = true;
	return result;
}

/*
 * The peer's purge is too large for latr. It removes the first PTE long before it flushes, and this
 * thread purges that page all the while. latr may wait for that flush, or send one itself.
 */
TEST(purge_waits_for_the_flush_of_an_overlapping_one, NOTHING, .guards = "OVERLAP",
	.shows = ZEROED " fallback_too_large", .rounds = 10)
{
	char *memory = map_fresh(ARENA, 4 * MIB);

	keep_pages_small(memory, 4 * MIB);
	NEED(!madvise(memory, 4 * MIB, MADV_POPULATE_WRITE));
	all_purged = false;
	peer_start(purge_all, memory);
	do {
		*memory = OLD;
		purge(memory, PAGE);
		CHECK(try_read(memory) == 0);
	} while (!all_purged);
	peer_finish();
}

TEST(purge_leaves_a_forked_child_its_copy, NOTHING, .guards = "EXCLUSIVE",
	.shows = ZEROED " fallback_page", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE), byte = 0;
	int go[2];
	pid_t child;

	zero_another();
	NEED(!pipe(go));
	child = fork();
	if (!child)
		_exit(read(go[0], &byte, 1) != 1 || *memory != OLD);
	purge(memory, PAGE);
	NEED(write(go[1], &byte, 1) == 1);
	CHECK(child_passed(child));
	check_reads_zeroes(memory, PAGE);
}

static void check_purge_spares_pipe(char *memory)
{
	char byte;
	int ends[2];

	zero_another();
	NEED(!pipe(ends) && vmsplice(ends[1], &(struct iovec){ memory, 1 }, 1, 0) == 1);
	purge(memory, PAGE);
	CHECK(read(ends[0], &byte, 1) == 1 && byte == OLD);
	check_reads_zeroes(memory, PAGE);
}

TEST(purge_leaves_vmspliced_data_in_its_pipe, NOTHING, .guards = "PINNED",
	.shows = ZEROED " fallback_page")
{
	check_purge_spares_pipe(map_used(NULL, PAGE));
}

TEST(purge_leaves_a_vmspliced_huge_page_in_its_pipe, NOTHING, .shows = ZEROED " fallback_page",
	.rounds = 5)
{
	check_purge_spares_pipe(map_huge(ARENA));
}

TEST(purge_leaves_an_io_uring_buffer_its_data, NOTHING, .guards = "PINNED",
	.shows = ZEROED " fallback_page", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE), byte;
	int ring = pin_buffer(memory), file = memory_file(0);

	zero_another();
	purge(memory, PAGE);
	transfer_pinned(ring, memory, file, true);
	CHECK(pread(file, &byte, 1, 0) == 1 && byte == OLD);
	check_reads_zeroes(memory, PAGE);
}

TEST(second_purge_unmaps_a_page_that_was_pinned_since_the_first, NOTHING, .guards = "TAKE,PINNED",
	.shows = ZEROED " fallback_page", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE);
	int ring;

	purge(memory, PAGE);
	ring = pin_buffer(memory);
	purge(memory, PAGE);
	transfer_pinned(ring, memory, memory_file(PAGE), false);
	check_reads_zeroes(memory, PAGE);
}

TEST(purged_private_file_mapping_reads_its_file_again, NOTHING, .guards = "PLAIN_MEMORY",
	.shows = ZEROED " fallback_mapping", .rounds = 5)
{
	char *memory = map_at(NULL, PAGE, READ_WRITE, MAP_PRIVATE, memory_file(PAGE));

	zero_another();
	peer_write(memory, STORED);
	purge(memory, PAGE);
	CHECK(peer_read(memory) == OLD);
}

TEST(purge_of_locked_memory_fails_and_keeps_it, NOTHING, .guards = "PLAIN_MEMORY",
	.shows = ZEROED " fallback_mapping", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE);

	zero_another();
	NEED(!mlock(memory, PAGE));
	CHECK(madvise(memory, PAGE, MADV_DONTNEED) == -1 && errno == EINVAL);
	CHECK(peer_read(memory) == OLD);
}

TEST(purge_under_userfaultfd_brings_a_fault, NOTHING,
	.guards = "FOREIGN_USERFAULT,USERFAULT,PLAIN_MEMORY", .shows = ZEROED " fallback_mapping",
	.rounds = 5)
{
	char *memory = map_used(NULL, PAGE);

	zero_another();
	trap_missing(memory, PAGE);
	purge(memory, PAGE);
	CHECK(peer_read(memory) == FAULT);
}

TEST(purged_page_in_swap_reads_zeroes, SWAP, .guards = "SWAPPED", .shows = ZEROED " fallback_page",
	.rounds = 5)
{
	char *memory = map_used(NULL, 2 * PAGE);

	zero_another();
	NEED(!madvise(memory, PAGE, MADV_PAGEOUT));
	NEED(number_after("/proc/self/smaps_rollup", "Swap:"));
	purge(memory, 2 * PAGE);
	check_reads_zeroes(memory, 2 * PAGE);
}
