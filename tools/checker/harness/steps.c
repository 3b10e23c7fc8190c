// SPDX-License-Identifier: GPL-2.0
/* Steps that checks in several files take, by feature. */
#include "../fpr/fpr.h"
#include "harness/steps.h"

/* In the lab, a check switches on the opt-in feature that it needs. */
static void need_feature(const char *name)
{
	char state[64];

	snprintf(state, sizeof(state), "/sys/kernel/latr/features/%s/state", name);
	if (file_has(state, "unsupported"))
		finish(SKIPPED, "%s is unsupported", name);
	if (!file_has(state, "on"))
		put(state, "on");
}

void hold_file_pages(int file, size_t length)
{
	hold_for_long();
	unmap(map_file(file, length, PROT_READ), length);
}

void check_drops_held_page(void (*drop)(int file))
{
	int file = disk_file(PAGE);
	char *view = map_at(NULL, PAGE, PROT_READ, MAP_SHARED, file);

	hold_file_pages(file, PAGE);
	drop(file);
	CHECK(!resident(view));
	close(file);
}

void defer_another(void)
{
	unmap(map_used(NULL, PAGE), PAGE);
}

void check_unmap_faults_at_once(char *memory, size_t length)
{
	NEED(peer_read(memory) != FAULT);
	unmap(memory, length);
	CHECK(peer_read(memory) == FAULT);
}

/* The pages between keep the page table, so each flush is for one page. */
void check_sweep_of_a_few_pages(void)
{
	char *memory;

	tune("deadline_ms", 5);
	memory = map_used(ARENA, 7 * PAGE);
	for (int page = 1; page < 7; page += 2)
		unmap(memory + page * PAGE, PAGE);
	NEED(falls_to_zero("pending_states"));
	for (int page = 0; page < 7; page++)
		CHECK(peer_read(memory + page * PAGE) == (page % 2 ? FAULT : OLD));
}

void zero_another(void)
{
	char *memory = map_used(NULL, PAGE);

	purge(memory, PAGE);
	unmap(memory, PAGE);
}

void check_reads_zeroes(char *start, size_t length)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_read(start + offset) == 0);
	CHECK(all_are(start, length, 0));
}

char *map_retained(char *address, size_t length)
{
	char *memory = map_used(address, length);

	for (size_t offset = 0; offset < length; offset += RETAINED_SIZE)
		purge(memory + offset, length - offset < RETAINED_SIZE ? length - offset : RETAINED_SIZE);
	return memory;
}

/* RSS is read first, as a purge that takes the kernel's path lowers it at once. */
char *map_retained_from_rss(char *address, long *with_pages)
{
	char *memory = map_used(address, RETAINED_SIZE);

	*with_pages = anonymous_bytes();
	purge(memory, RETAINED_SIZE);
	return memory;
}

/* The process has been lazy before the event under test, and has left nothing retained. */
void purge_another(void)
{
	char *memory = map_used(NULL, PAGE);

	purge(memory, PAGE);
	NEED(!resident(memory));
}

char *map_purged(void)
{
	char *memory = map_used(NULL, PAGE);

	purge(memory, PAGE);
	return memory;
}

void check_written_zeroes_stay(int handler)
{
	char *memory = map_purged();

	peer_write(memory, 0);
	trap_with(handler, memory, PAGE, false);
	CHECK(peer_read(memory) == 0);
}

char *map_read(size_t length)
{
	char *memory = map_habitual(length);

	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_read(memory + offset) == 0);
	return memory;
}

void close_and_purge(char *memory, size_t length)
{
	need_protnone();
	NEED(!mprotect(memory, length, PROT_NONE));
	purge(memory, length);
}

void peer_write_each_page(char *memory, size_t length, char value)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_write(memory + offset, value) == value);
}

void enter_own_cgroup(void)
{
	static bool entered;

	need_parking();
	if (!entered)
		enter_cgroup("max", "max");
	entered = true;
}

/* clear_refs makes every page old, and does not flush. Reclaim may find nothing, and fail. */
void reclaim_a_batch(void)
{
	int file = open(cgroup_file("memory.reclaim"), O_WRONLY);

	put("/proc/self/clear_refs", "1");
	NEED(write(file, "4K", 2) == 2 || errno == EAGAIN);
	close(file);
}

/*
 * Return memory that latr has most likely just parked, ahead of reclaim, and
 * that the peer has translations for. Reclaim itself takes only a decoy, which
 * is not mapped, so nothing flushes.
 */
static char *park_ahead(void)
{
	char *memory;

	enter_own_cgroup();
	memory_file(DECOY_SIZE);
	memory = memset(map_fresh(ARENA, COLD_SIZE), OLD, COLD_SIZE);
	/* MGLRU puts new pages in a generation that is too young to look at. */
	NEED(!madvise(memory, COLD_SIZE, MADV_COLD));
	peer_touch(memory, COLD_SIZE);
	reclaim_a_batch();
	return memory;
}

/* The decoy stayed open, as closing it takes long enough to end the epoch. */
void unmap_parked(char *memory)
{
	unmap(memory, COLD_SIZE);
	syscall(SYS_close_range, 3, ~0U, 0);
}

/*
 * If reclaim goes past the decoy, it flushes or ends the epoch, and a fault would stay hidden.
 * On a machine in use those counters are no guide, so the later tries ignore them.
 */
char *park_ahead_for_sure(void)
{
	for (int tries = 0; tries < 50; tries++) {
		long before = counter("reclaim_parked_ahead"), flushes = counter("kernel_reclaim");
		char *memory = park_ahead();
		bool undisturbed = counter("pending_states") && counter("kernel_reclaim") == flushes;

		if (counter("reclaim_parked_ahead") - before >= COLD_PAGES / 2 && (undisturbed || tries > 20))
			return memory;
		unmap_parked(memory);
		/* For a second or two, latr takes the same frame at the same address for parked. */
		map_at(NULL, COLD_SIZE, READ_WRITE, PRIVATE | MAP_LOCKED, -1);
	}
	finish(NOT_SHOWN, "nothing was parked ahead");
}

/* So that a page does not come back to its own frame. */
char *take_freed_frames(void)
{
	return memset(map_fresh(NULL, BATCH_SIZE), STORED, BATCH_SIZE);
}

int new_file(size_t length, char value)
{
	int file = open(site.directory, O_TMPFILE | O_RDWR, 0600);
	char page[PAGE];

	memset(page, value, PAGE);
	for (size_t offset = 0; offset < length; offset += PAGE)
		NEED(write(file, page, PAGE) == PAGE);
	return file;
}

int pages_holding(char *start, int value)
{
	int pages = 0;

	for (size_t offset = 0; offset < VIEW_SIZE; offset += PAGE)
		pages += try_read(start + offset) == value;
	return pages;
}

long all_old(void *start)
{
	return pages_holding(start, OLD) == VIEW_SIZE / PAGE;
}

char *map_opted_in(char *address, size_t length, int protection, int flags, int file)
{
	static bool on;

	if (!on)
		need_feature("recycle");
	on = true;
	return map_at(address, length, protection, flags | MAP_FPR, file);
}

char *map_view(char *address, size_t length, int file)
{
	return map_opted_in(address, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file);
}

/* Leave the peer with translations to the first VIEW_SIZE bytes of @file, which holds OLD. */
char *recycle(char *address, int file)
{
	address = map_view(address, VIEW_SIZE, file);
	CHECK(peer_call(all_old, address));
	unmap(address, VIEW_SIZE);
	return address;
}

char *map_small(char *address, size_t length)
{
	char *memory = map_fresh(address, length);

	keep_pages_small(memory, length);
	return memory;
}

/*
 * Fresh memory, while latr keeps about as many frames that hold OLD. The first round shows latr a free,
 * and the second a use for its frames. The page before the memory keeps their page table in place.
 */
char *map_refilled(size_t length)
{
	char *memory = ARENA + 32 * MIB + 16 * PAGE;

	*map_small(memory - PAGE, PAGE) = OLD;
	for (int round = 0; round < 4; round++)
		memset(map_small(memory, length), OLD, length);
	return map_small(memory, length);
}

/* Fresh memory whose first page has just been written, so that latr has mapped the others but the last. */
char *map_prefaulted(void)
{
	need_feature("prefault");
	for (int tries = 0; tries < 10; tries++) {
		char *memory = map_refilled(80 * PAGE);
		long before;

		/* This ends the mapping, and so keeps the frames from running out. */
		unmap(memory + AHEAD_SIZE, PAGE);
		before = counter(PREFAULTED);
		*memory = NEW;
		if (counter(PREFAULTED) - before >= (long)(AHEAD_SIZE / PAGE) - 2)
			return memory;
	}
	finish(NOT_SHOWN, "nothing was mapped ahead");
}
