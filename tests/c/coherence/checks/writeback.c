// SPDX-License-Identifier: GPL-2.0
/* Writeback cleans no more PTEs under one flush than it should. */
#include <sys/resource.h>

#include "lab.h"

#define PAGES	32
#define SIZE	(PAGES * PAGE)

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

	peer_write_each_page(memory, SIZE, NEW);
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
