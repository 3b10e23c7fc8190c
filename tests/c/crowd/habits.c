// SPDX-License-Identifier: GPL-2.0
/* Ways to leave much with the module. After each, the stock kernel would have nothing left. */
#include <fcntl.h>

#include "../../../tools/fpr/fpr.h"
#include "crowd.h"

#define HUGE		(2 * MIB)
#define WRITABLE	(PROT_READ | PROT_WRITE)
#define PRIVATE		(MAP_PRIVATE | MAP_ANONYMOUS)
#define MAX_PURGE	(MIB / 4)

/* More than the budgets of both CPUs. */
#define PLENTY		(14 * MIB)

/* Aligned for huge pages, and far from all that mmap() hands out. */
#define ARENA		((char *)(1UL << 40))

char *map(size_t length, int flags)
{
	return MUST(mmap(flags & MAP_FIXED ? ARENA : NULL, length, WRITABLE, PRIVATE | flags, -1, 0));
}

void unmap_and_purge(char *own_page)
{
	MUST(munmap(map(PAGE, MAP_POPULATE), PAGE));
	*own_page = 1;
	MUST(madvise(own_page, PAGE, MADV_DONTNEED));
}

static void fill_arena(size_t length, size_t step, int advice)
{
	MUST(madvise(map(length, MAP_FIXED), length, advice));
	for (size_t at = 0; at < length; at += step)
		ARENA[at] = 1;
}

static void unmap_each(size_t length, size_t step, size_t piece)
{
	for (size_t at = 0; at < length; at += step)
		MUST(munmap(ARENA + at, piece));
}

static void small_unmaps(void)
{
	fill_arena(600 * PAGE, PAGE, MADV_NOHUGEPAGE);
	unmap_each(600 * PAGE, PAGE, PAGE);
}

static void large_unmaps(void)
{
	fill_arena(PLENTY, HUGE, MADV_HUGEPAGE);
	unmap_each(PLENTY, 2 * HUGE, HUGE);
	unmap_each(PLENTY, HUGE, HUGE);
}

static void oversized_unmap(void)
{
	fill_arena(PLENTY, HUGE, MADV_HUGEPAGE);
	MUST(munmap(ARENA, PLENTY));
}

/* Reading maps the zero page, so page tables are all that there is to hold. */
static void page_tables(void)
{
	size_t piece = 500 * HUGE;

	MUST(madvise(map(2 * piece, MAP_FIXED | MAP_NORESERVE), 2 * piece, MADV_NOHUGEPAGE));
	for (size_t at = 0; at < 2 * piece; at += HUGE)
		__atomic_load_n(ARENA + at, __ATOMIC_SEQ_CST);
	unmap_each(2 * piece, piece, piece);
}

/* MAP_FIXED frees the rest at once, and leaves each huge page to the reference of one part. */
static void unmap_slivers(void)
{
	/* Splitting first lets all the unmaps fit between two ticks. */
	for (size_t at = 0; at < PLENTY; at += HUGE) {
		MUST(mprotect(ARENA + at, PAGE, PROT_READ | PROT_EXEC));
		__atomic_load_n(ARENA + at, __ATOMIC_SEQ_CST);
	}
	unmap_each(PLENTY, HUGE, PAGE);
	map(PLENTY, MAP_FIXED);
}

static void slivers_of_huge_pages(void)
{
	fill_arena(PLENTY, HUGE, MADV_HUGEPAGE);
	unmap_slivers();
}

static void unmap_slivers_and_delete(const char *directory)
{
	int file = MUST(open(directory, O_TMPFILE | O_RDWR, 0600));

	MUST(ftruncate(file, PLENTY));
	MUST(mmap(ARENA, PLENTY, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0));
	MUST(madvise(ARENA, PLENTY, MADV_HUGEPAGE));
	MUST(madvise(ARENA, PLENTY, MADV_POPULATE_READ));
	unmap_slivers();
	close(file);
}

static void slivers_of_a_tmpfs_file(void)
{
	unmap_slivers_and_delete("/tmp");
}

static void slivers_of_a_disk_file(void)
{
	unmap_slivers_and_delete("/mnt");
}

static void purge_plenty(int advice)
{
	fill_arena(PLENTY, PAGE, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < PLENTY; at += MAX_PURGE)
		MUST(madvise(ARENA + at, MAX_PURGE, advice));
}

static void purges(void)
{
	purge_plenty(MADV_DONTNEED);
}

static void lazy_frees(void)
{
	purge_plenty(MADV_FREE);
}

/* One write after a read shows latr the habit. Every later page is only read. */
static void first_reads(void)
{
	MUST(madvise(map(PLENTY, MAP_FIXED), PLENTY, MADV_NOHUGEPAGE));
	ARENA[0] = __atomic_load_n(ARENA, __ATOMIC_SEQ_CST) + 1;
	for (size_t at = 0; at < PLENTY; at += PAGE)
		__atomic_load_n(ARENA + at, __ATOMIC_SEQ_CST);
}

static void recycled_unmaps(void)
{
	int file = MUST(open("/mnt/crowd", O_RDONLY));

	for (size_t at = 0; at < PLENTY; at += MIB / 2)
		MUST(munmap(MUST(mmap(NULL, MIB / 2, PROT_READ, MAP_SHARED | MAP_POPULATE | MAP_FPR,
				      file, at)), MIB / 2));
	close(file);
}

/* The kernel waits for the page in the pipe for a while, and then refuses the seal. */
static void futile_seals(void)
{
	int file = MUST(memfd_create("crowd", MFD_ALLOW_SEALING)), ends[2];

	MUST(write(file, "1", 1));
	MUST(pipe(ends));
	MUST(splice(file, &(loff_t){ 0 }, ends[1], NULL, 1, 0));
	if (!fcntl(file, F_ADD_SEALS, F_SEAL_WRITE))
		errx(1, "the seal did not wait");
	close(ends[0]);
	close(ends[1]);
	close(file);
}

const struct habit *find_habit(const char *name)
{
#define HABIT(function) { #function, function }
	static const struct habit habits[] = {
		HABIT(small_unmaps), HABIT(large_unmaps), HABIT(oversized_unmap), HABIT(page_tables),
		HABIT(slivers_of_huge_pages), HABIT(slivers_of_a_tmpfs_file),
		HABIT(slivers_of_a_disk_file), HABIT(purges), HABIT(recycled_unmaps),
		HABIT(lazy_frees), HABIT(first_reads), HABIT(futile_seals), {}
	};

	for (const struct habit *habit = habits; habit->name; habit++)
		if (!strcmp(habit->name, name))
			return habit;
	errx(2, "unknown habit %s", name);
}
