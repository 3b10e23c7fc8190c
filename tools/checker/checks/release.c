// SPDX-License-Identifier: GPL-2.0
/* Purged pages go back to the kernel, no store is lost on the way, and nobody sees the delay. */
#include "harness/steps.h"

/* Without mincore(), which would bring the release about. */
static void check_leaves_rss(long with_pages)
{
	CHECK(falls_to_zero("retained_bytes"));
	CHECK(anonymous_bytes() <= with_pages - (long)RETAINED_SIZE * 3 / 4);
}

TEST(unused_pages_leave_rss_and_used_ones_stay, NOTHING, .guards = "AGE", .shows = RELEASED,
	.rounds = 1)
{
	long with_pages;
	char *memory = map_retained_from_rss(NULL, &with_pages);

	peer_write(memory + 2 * PAGE - 1, STORED);
	check_leaves_rss(with_pages);
	CHECK(memory[2 * PAGE - 1] == STORED && peer_read(memory) == 0);
}

TEST(one_stored_byte_anywhere_keeps_its_page, NOTHING, .shows = RELEASED, .rounds = PAGE / 64)
{
	static size_t first;
	char *memory = map_retained(ARENA, RETAINED_SIZE + PAGE);

	for (size_t page = 0; page < 64; page++)
		memory[page * PAGE + first + page] = STORED;
	resident(memory);
	for (size_t page = 0; page < 64; page++)
		CHECK(memory[page * PAGE + first + page] == STORED);
	first += 64;
}

static long store_slowly(void *memory)
{
	static int pace;

	pace = pace % 20000 + 2000;
	for (size_t offset = 0; offset < RETAINED_SIZE - PAGE; offset += PAGE) {
		((char *)memory)[offset] = STORED;
		spin(pace);
	}
	return 0;
}

static void check_each_page(const char *memory, size_t length, char value)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(memory[offset] == value);
}

TEST(store_during_the_release_is_not_lost, NOTHING, .guards = "RECHECK", .shows = RELEASED)
{
	/* The peer leaves the last page alone, so some page is always released. */
	char *memory = map_retained(ARENA, RETAINED_SIZE);

	peer_start(store_slowly, memory);
	resident(memory);
	peer_finish();
	check_each_page(memory, RETAINED_SIZE - PAGE, STORED);
}

TEST(store_after_the_release_is_not_lost, NOTHING, .guards = "RELEASE_FLUSH",
	.shows = RELEASED " forced_release")
{
	char *next = map_fresh(ARENA + RETAINED_SIZE, RETAINED_SIZE);
	char *memory = map_retained(ARENA, RETAINED_SIZE);

	NEED(!resident(memory));
	/* The freed pages find a new use, which the peer must not see. */
	for (size_t offset = 0; offset < RETAINED_SIZE; offset += PAGE)
		next[offset] = NEW;
	for (size_t offset = 0; offset < RETAINED_SIZE; offset += PAGE)
		CHECK(peer_read(memory + offset) == 0);
	peer_write(memory, STORED);
	CHECK(try_read(memory) == STORED);
}

TEST(read_into_an_io_uring_buffer_arrives, NOTHING, .guards = "TAKE,RELEASE_PINNED",
	.shows = RELEASED, .rounds = 5)
{
	char *memory = map_retained(NULL, 2 * PAGE);
	int ring = pin_buffer(memory);

	resident(memory);
	transfer_pinned(ring, memory, memory_file(PAGE), false);
	CHECK(peer_read(memory) == OLD);
}

static long read_directly(void *file)
{
	long length = pread(*(int *)file, ARENA, MIB, 0);

	*ARENA = OLD;
	return length;
}

/* Once the first page has arrived, the last ones are pinned, and still hold zeroes for a while. */
TEST(direct_read_during_the_release_arrives, DISK, .guards = "RELEASE_PINNED", .shows = RELEASED,
	.rounds = 8)
{
	static int file;

	if (!file) {
		file = disk_file(MIB);
		NEED(!fcntl(file, F_SETFL, O_DIRECT));
	}
	map_at(ARENA, MIB, READ_WRITE, PRIVATE | MAP_POPULATE, -1);
	/* The page after the read is released whoever wins the race. */
	map_retained(ARENA + MIB - 2 * PAGE, 3 * PAGE);
	peer_start(read_directly, &file);
	while (try_read(ARENA) != OLD)
		relax();
	resident(ARENA);
	NEED(peer_finish() == MIB);
	check_each_page(ARENA, MIB, OLD);
}

TEST(memory_locked_after_a_purge_stays_resident, NOTHING, .guards = "MLOCK,POPULATE,RELEASE_LOCKED",
	.shows = RELEASED, .rounds = 5)
{
	char *memory = map_retained(NULL, 2 * PAGE);

	NEED(!mlock(memory, PAGE));
	CHECK(resident(memory) && !resident(memory + PAGE));
}

TEST(memory_populated_after_a_purge_stays_resident, NOTHING, .guards = "POPULATE",
	.shows = RELEASED, .rounds = 5)
{
	char *memory = map_retained(NULL, 2 * PAGE);

	NEED(!madvise(memory, PAGE, MADV_POPULATE_READ));
	CHECK(resident(memory) && !resident(memory + PAGE));
}

TEST(retained_range_is_released_where_mremap_put_it, NOTHING, .guards = "MOVE", .shows = RELEASED,
	.rounds = 1)
{
	char *target = ARENA + 5 * MIB + PAGE;
	long with_pages;

	map_retained_from_rss(ARENA, &with_pages);
	CHECK(mremap(ARENA, RETAINED_SIZE, RETAINED_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
	map_used(ARENA, PAGE);
	peer_write(target, STORED);
	check_leaves_rss(with_pages);
	CHECK(*target == STORED && peer_read(target + PAGE) == 0 && *ARENA == OLD);
}

TEST(retained_range_is_released_whatever_its_protection, NOTHING, .guards = "AGE",
	.shows = RELEASED, .rounds = 1)
{
	long with_pages;
	char *memory = map_retained_from_rss(NULL, &with_pages);

	peer_write(memory, STORED);
	NEED(!mprotect(memory, RETAINED_SIZE / 2, PROT_NONE));
	NEED(!mprotect(memory + RETAINED_SIZE / 2, RETAINED_SIZE / 2, PROT_READ));
	check_leaves_rss(with_pages);
	CHECK(peer_read(memory) == FAULT && peer_write(memory + RETAINED_SIZE / 2, STORED) == FAULT);
	NEED(!mprotect(memory, RETAINED_SIZE, READ_WRITE));
	CHECK(*memory == STORED && all_are(memory + PAGE, RETAINED_SIZE - PAGE, 0));
}

TEST(mincore_finds_purged_pages_missing, NOTHING, .guards = "LOOK", .shows = RELEASED)
{
	char *memory = map_used(NULL, 2 * PAGE);

	purge(memory, PAGE);
	CHECK(!resident(memory) && resident(memory + PAGE));
}

/* Whether pagemap has the page in memory or in swap. */
static bool exists(const char *address)
{
	return pagemap_entry(address) >> 62;
}

TEST(pagemap_finds_purged_pages_missing, NOTHING, .guards = "LOOK", .shows = RELEASED)
{
	char *memory = map_used(NULL, 2 * PAGE);

	purge(memory, PAGE);
	CHECK(!exists(memory) && exists(memory + PAGE));
}

TEST(purged_pages_never_reach_swap, SWAP, .guards = "NO_SWAP,LOOK", .shows = RELEASED, .rounds = 5)
{
	NEED(!madvise(map_retained(NULL, RETAINED_SIZE), RETAINED_SIZE, MADV_PAGEOUT));
	CHECK(!number_after("/proc/self/smaps_rollup", "Swap:"));
}

TEST(forked_child_finds_purged_pages_missing, NOTHING, .guards = "FORK", .shows = RELEASED,
	.rounds = 5)
{
	char *memory = map_retained(NULL, PAGE);
	pid_t child = fork();

	if (!child)
		_exit(resident(memory) || *memory);
	CHECK(child_passed(child));
}

TEST(retained_memory_stays_under_the_budget, NOTHING, .guards = "ACCOUNT", .shows = RELEASED,
	.rounds = 1)
{
	tune("budget_kb", 1024);
	for (int i = 0; i < 8; i++) {
		map_retained(NULL, RETAINED_SIZE);
		CHECK(counter("retained_bytes") + counter("held_bytes") <= 1024 * 1024);
	}
}
