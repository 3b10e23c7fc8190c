// SPDX-License-Identifier: GPL-2.0
/* The calls on files, which all processes have open: two memfds, and one file on a disk. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "differ.h"

static int files[FILES];

void open_files(void)
{
	for (int i = 0; i < FILES; i++)
		files[i] = must(i == DISK_FILE ? open("/mnt", O_TMPFILE | O_RDWR, 0600) :
						 memfd_create("differ", MFD_ALLOW_SEALING), "open");
}

void close_files(void)
{
	for (int i = 0; i < FILES; i++)
		close(files[i]);
}

static int pick_file(const char *call)
{
	int file = ONE_OF(0, 0, 0, 0, 1, DISK_FILE);

	describe("%s file %d", call, file);
	return file;
}

static void resize(int file, long pages)
{
	if (note_result(ftruncate(files[file], pages * PAGE)))
		run->file_pages[file] = pages;
}

/* Whoever writes a page first pays for it, whoever maps it later. */
void rewrite(void)
{
	int file = pick_file("rewrite");
	long pages = file == DISK_FILE ? between(1, 64) : some_pages();
	static long block[PAGE / sizeof(long)];
	struct iovec blocks[HUGE_PAGES];

	describe(" with %ld pages", pages);
	if (!one_in(4))
		resize(file, 0);
	block[0] = run->step + 1;
	for (long i = 0; i < pages; i++)
		blocks[i] = (struct iovec){ block, PAGE };
	if (note_result(pwritev(files[file], blocks, pages, 0)) && run->file_pages[file] < pages)
		run->file_pages[file] = pages;
	spend(pages / 2);
}

void truncate_file(void)
{
	int file = pick_file("truncate");
	long pages = ONE_OF(0, some_pages(), file == DISK_FILE ? 64 : HUGE_PAGES);

	describe(" to %ld pages", pages);
	resize(file, pages);
}

void punch_hole(void)
{
	int file = pick_file("punch a hole in");
	long first = below(run->file_pages[file] + 1), pages = some_pages();

	describe(", %ld+%ld pages", first, pages);
	note_result(fallocate(files[file], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first * PAGE,
			      pages * PAGE));
}

/* Only the second memfd, as little can be done with a file afterwards. */
void seal(void)
{
	int seal = ONE_OF(F_SEAL_WRITE, F_SEAL_WRITE, F_SEAL_SHRINK, F_SEAL_FUTURE_WRITE);

	describe("seal file 1 with %#x", seal);
	note_result(fcntl(files[1], F_ADD_SEALS, seal));
}

void write_back(void)
{
	bool evict = one_in(2);

	describe("sync%s file %d", evict ? " and evict" : "", DISK_FILE);
	note_result(fdatasync(files[DISK_FILE]));
	if (evict)
		posix_fadvise(files[DISK_FILE], 0, 0, POSIX_FADV_DONTNEED);
	spend(100);
}

/* Map all of a file, or the end of it. Returns NULL if that fails, as it may after a seal. */
static struct region *map_some_file(const char *call)
{
	int file = pick_file(call), protection = ONE_OF(PROT_READ, READ_WRITE);
	long offset = one_in(4) ? below(run->file_pages[file] + 1) : 0;
	long pages = run->file_pages[file] - offset;
	bool shared = one_in(3), aligned = pages == HUGE_PAGES && file != DISK_FILE;
	char *place = NULL, *start;
	struct region *region;

	if (!pages || !room_for_regions())
		return NULL;
	describe(", %ld+%ld pages, %s, protection %d", offset, pages, shared ? "shared" : "private",
		 protection);
	if (aligned)
		place = map_aligned(pages, HUGE_PAGES, 0, PROT_NONE);
	start = mmap(place, pages * PAGE, protection,
		     (shared ? MAP_SHARED : MAP_PRIVATE) | (place ? MAP_FIXED : 0), files[file],
		     offset * PAGE);
	if (!note_result((long)start))
		return NULL;
	region = add_region(start, pages, protection);
	region->shared = shared;
	region->aligned = aligned;
	region->file = file;
	region->offset = offset;
	if (aligned && one_in(2))
		note_result(madvise(start, pages * PAGE, MADV_HUGEPAGE));
	return region;
}

void map_file(void)
{
	map_some_file("mmap");
}

void view_file(void)
{
	struct region *region = map_some_file("mmap, read and munmap");
	struct range range;

	if (!region)
		return;
	range = range_of(region, 0, region->pages);
	read_pages(&range, 1);
	unmap(range.start, range.pages);
	drop_region(region);
}
