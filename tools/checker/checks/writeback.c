// SPDX-License-Identifier: GPL-2.0
/* Writeback that cleans many PTEs under one flush loses no store. syncers.c races with it. */
#include "harness/steps.h"

#define PAGES	32
#define SIZE	(PAGES * PAGE)

/* A direct read first writes whatever the kernel knows to be dirty, and then asks the disk. */
TEST(store_after_a_sync_dirties_its_page_again, DISK, .guards = "CLEAN_FLUSH", .shows = CLEANED,
	.rounds = 10)
{
	int file = disk_file(SIZE);
	char *memory = map_file(file, SIZE, READ_WRITE), *copy = map_used(NULL, SIZE);

	peer_write_each_page(memory, SIZE, NEW);
	NEED(!msync(memory, SIZE, MS_SYNC));
	peer_write_each_page(memory, SIZE, STORED);
	NEED(!fcntl(file, F_SETFL, O_DIRECT) && pread(file, copy, SIZE, 0) == SIZE);
	for (int page = 0; page < PAGES; page++)
		CHECK(copy[page * PAGE] == STORED);
	unmap(memory, SIZE);
	close(file);
}
