// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: syncers HOW IMAGE ROUNDS
 *
 * Two threads keep raising a counter in each page of a mapped file in the current directory.
 * The main thread notes the counters, syncs, and then looks for them in IMAGE, the file behind
 * the filesystem's loop device. So it sees what the disk has, beneath the page cache.
 *
 * HOW is fsync, msync, sync_file_range, or syncfs, whose writing a flusher thread does.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "program.h"

#define PAGE	4096
#define PAGES	96
#define WRITERS	2

/* @tag tells a page of this run from anything else on the disk. */
struct page {
	unsigned long tag, index;
	atomic_ulong counter;
	char rest[PAGE - 3 * sizeof(long)];
};

static struct page *pages;
static unsigned long tag;
static atomic_bool resting;
static atomic_int rested;

static void *write_on(void *number)
{
	pin((long)number);
	for (unsigned int seed = (long)number;;) {
		if (resting) {
			rested++;
			while (resting)
				usleep(1000);
		}
		pages[rand_r(&seed) % PAGES].counter++;
	}
	return NULL;
}

static void sync_by(const char *how, int file)
{
	const int all = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;

	if (!strcmp(how, "fsync"))
		must(fsync(file), how);
	else if (!strcmp(how, "msync"))
		must(msync(pages, PAGES * PAGE, MS_SYNC), how);
	else if (!strcmp(how, "sync_file_range"))
		must(sync_file_range(file, 0, 0, all), how);
	else if (!strcmp(how, "syncfs"))
		must(syncfs(file), how);
	else
		errx(2, "unknown way to sync: %s", how);
}

/* A copy-on-write filesystem leaves old copies behind, so the highest counter counts. */
static void read_disk(int image, const char *disk, unsigned long *counters)
{
	for (off_t at = 0, end; (at = lseek(image, at, SEEK_DATA)) >= 0;) {
		for (end = must(lseek(image, at, SEEK_HOLE), "lseek"); at < end; at += PAGE) {
			const struct page *page = (const struct page *)(disk + at);

			if (page->tag == tag && page->counter > counters[page->index])
				counters[page->index] = page->counter;
		}
	}
}

static void sync_and_check(const char *how, int file, int image, const char *disk)
{
	unsigned long before[PAGES], stored[PAGES] = {};

	for (int i = 0; i < PAGES; i++)
		before[i] = pages[i].counter;
	sync_by(how, file);
	read_disk(image, disk, stored);
	for (int i = 0; i < PAGES; i++)
		if (stored[i] < before[i])
			errx(1, "lost store: page %d had %lu before the sync, and the disk has %lu", i,
			     before[i], stored[i]);
}

int main(int argc, char **argv)
{
	int file = must(open(".", O_TMPFILE | O_RDWR, 0600), "O_TMPFILE"), image;
	struct stat status;
	pthread_t thread;
	char *disk;

	if (argc != 4)
		errx(2, "usage: syncers HOW IMAGE ROUNDS");
	image = must(open(argv[2], O_RDONLY), argv[2]);
	must(fstat(image, &status), argv[2]);
	disk = map_or_exit(status.st_size, PROT_READ, MAP_SHARED, image);

	tag = now();
	for (int i = 0; i < PAGES; i++)
		must(write(file, &(struct page){ .tag = tag, .index = i }, PAGE), "write");
	must(fsync(file), "fsync");
	pages = map_or_exit(PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file);
	for (long i = 0; i < WRITERS; i++)
		pthread_create(&thread, NULL, write_on, (void *)i);

	pin(0);
	for (int round = atoi(argv[3]); round > 0; round--) {
		usleep(5000);
		sync_and_check(argv[1], file, image, disk);
		/* A later store to its page would hide one that has dirtied nothing. */
		for (resting = true; rested < WRITERS;)
			usleep(1000);
		sync_and_check(argv[1], file, image, disk);
		rested = 0;
		resting = false;
	}
	return 0;
}
