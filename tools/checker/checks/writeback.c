// SPDX-License-Identifier: GPL-2.0
/* Writeback that cleans many PTEs under one flush loses no store. syncers.c races with it. */
#include <sys/resource.h>

#include "harness/harness.h"

#define PAGES	32
#define SIZE	(PAGES * PAGE)
#define CLEANED	"writeback_cleaned"

static void write_each_page(char *memory, char value)
{
	for (int page = 0; page < PAGES; page++)
		CHECK(peer_write(memory + page * PAGE, value) == value);
}

/* A direct read first writes whatever the kernel knows to be dirty, and then asks the disk. */
TEST(store_after_a_sync_dirties_its_page_again, DISK, .guards = "CLEAN_FLUSH", .shows = CLEANED,
	.rounds = 10)
{
	int file = disk_file(SIZE);
	char *memory = map_file(file, SIZE, READ_WRITE), *copy = map_used(NULL, SIZE);

	write_each_page(memory, NEW);
	NEED(!msync(memory, SIZE, MS_SYNC));
	write_each_page(memory, STORED);
	NEED(!fcntl(file, F_SETFL, O_DIRECT) && pread(file, copy, SIZE, 0) == SIZE);
	for (int page = 0; page < PAGES; page++)
		CHECK(copy[page * PAGE] == STORED);
	unmap(memory, SIZE);
	close(file);
}

static long faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt;
}

TEST(pages_beyond_the_range_of_a_sync_stay_writable, KNOWN_MACHINE, .guards = "CLEAN_RANGE",
	.shows = CLEANED, .rounds = 5)
{
	int file = disk_file(SIZE);
	char *memory = map_file(file, SIZE, READ_WRITE);
	long before;

	write_each_page(memory, NEW);
	NEED(!sync_file_range(file, 0, SIZE / 2, SYNC_FILE_RANGE_WRITE));
	before = faults();
	memset(memory + SIZE / 2, STORED, SIZE / 2);
	CHECK(faults() - before < PAGES / 4);
	unmap(memory, SIZE);
	close(file);
}

/* A batch holds the locks of its page tables, so it must end. */
TEST(batch_cleans_at_most_512_pages, KNOWN_MACHINE, .guards = "BATCH_BOUND",
	.shows = CLEANED " forced_batch", .rounds = 1)
{
	size_t size = 4 * HUGE;
	int file = disk_file(size);
	char *memory = map_at(NULL, size, READ_WRITE, MAP_SHARED, file);
	long batches, cleaned;

	/* Small folios, since a huge one needs no batch. */
	NEED(!posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) && !madvise(memory, size, MADV_RANDOM));
	peer_touch(memory, size);
	batches = counter("forced_batch");
	cleaned = counter(CLEANED);
	NEED(!msync(memory, size, MS_SYNC));
	batches = counter("forced_batch") - batches;
	cleaned = counter(CLEANED) - cleaned;
	NEED(cleaned > 3 * 512);
	CHECK(cleaned <= 512 * batches);
}
