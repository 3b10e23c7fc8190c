// SPDX-License-Identifier: GPL-2.0
/* Reclaim, KSM and AutoNUMA take pages whose PTEs latr has parked. */
#include <linux/mempolicy.h>
#include <signal.h>
#include <time.h>

#include "harness/harness.h"

#define COLD_PAGES	96
#define COLD_SIZE	(COLD_PAGES * PAGE)
#define BATCH_SIZE	(24 * PAGE)
#define DECOY_SIZE	(64 * PAGE)
/* Pages were parked, in their batch or ahead of it, and reclaim could not wait for the sweeps. */
#define FORCED		"parking_deferred forced_drain"
#define MGLRU		"/sys/kernel/mm/lru_gen/enabled"
#define RECLAIM_STATE	"/sys/kernel/latr/features/reclaim/state"

static void enter_own_cgroup(void)
{
	static bool entered;

	need_parking();
	if (!entered)
		enter_cgroup("max", "max");
	entered = true;
}

/* clear_refs makes every page old, and does not flush. Reclaim may find nothing, and fail. */
static void reclaim_a_batch(void)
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
static void forget(char *memory)
{
	unmap(memory, COLD_SIZE);
	syscall(SYS_close_range, 3, ~0U, 0);
}

/*
 * If reclaim goes past the decoy, it flushes or ends the epoch, and a fault would stay hidden.
 * On a machine in use those counters are no guide, so the later tries ignore them.
 */
static char *park_ahead_for_sure(void)
{
	for (int tries = 0; tries < 50; tries++) {
		long before = counter("reclaim_parked_ahead"), flushes = counter("kernel_reclaim");
		char *memory = park_ahead();
		bool undisturbed = counter("pending_states") && counter("kernel_reclaim") == flushes;

		if (counter("reclaim_parked_ahead") - before >= COLD_PAGES / 2 && (undisturbed || tries > 20))
			return memory;
		forget(memory);
		/* For a second or two, latr takes the same frame at the same address for parked. */
		map_at(NULL, COLD_SIZE, READ_WRITE, PRIVATE | MAP_LOCKED, -1);
	}
	finish(NOT_SHOWN, "nothing was parked ahead");
}

/* The kernel sees no present PTE to flush for. */
TEST(mprotect_inside_an_epoch_stops_stores, OWN_CGROUP | SWAP, .guards = "TICK,SWITCH,EPOCH",
	.shows = "parking_deferred", .rounds = 8)
{
	char *memory;

	hold_for_long();
	memory = park_ahead_for_sure();
	NEED(!mprotect(memory, COLD_SIZE, PROT_READ));
	CHECK(peer_write(memory + COLD_SIZE / 2, STORED) == FAULT);
	CHECK(all_are(memory, COLD_SIZE, OLD));
	forget(memory);
}

/* So that a page does not come back to its own frame. */
static char *take_freed_frames(void)
{
	return memset(map_fresh(NULL, BATCH_SIZE), STORED, BATCH_SIZE);
}

/*
 * The classic LRU begins with a batch of one page, for which the kernel flushes everything.
 * Returns whether it had to be switched off.
 */
static bool use_mglru(void)
{
	char state[8] = "";
	int file = open(MGLRU, O_RDONLY);
	bool classic = file >= 0 && read(file, state, 6) == 6 && !strcmp(state, "0x0000");

	close(file);
	if (classic)
		put(MGLRU, "y");
	return classic;
}

/*
 * A sweep would flush the peer by chance, and so hide that the forced proof does not. So would any
 * worker that runs on its CPU, so nothing slow comes between reclaim and the peer's reads.
 */
TEST(swapped_page_has_no_translation_left, SPARE_MACHINE, .guards = "TICK,SWITCH,PROOF",
	.shows = FORCED, .rounds = 24)
{
	char *memory, *taken;
	bool classic;
	int stale = 0;

	enter_own_cgroup();
	classic = use_mglru();
	memory = map_used(NULL, BATCH_SIZE);
	reclaim_a_batch();
	taken = take_freed_frames();
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE) {
		memory[at] = NEW;
		stale += peer_read(memory + at) != NEW || memory[at + 1] != OLD;
	}
	if (classic)
		put(MGLRU, "n");
	CHECK(!stale);
	unmap(memory, BATCH_SIZE);
	/* The next round's batch would take these pages first. */
	unmap(taken, BATCH_SIZE);
}

TEST(evicted_page_has_no_translation_left, OWN_CGROUP | DISK, .guards = "TICK,SWITCH,PROOF",
	.shows = FORCED, .rounds = 12)
{
	char *view, value = NEW;
	int file, decoy;

	if (slowdown() > 1 && !peer_is_tickless())
		finish(SKIPPED, "on so slow a kernel, the peer's tick always comes before the next batch");
	enter_own_cgroup();
	put(cgroup_file("memory.swap.max"), "0");
	/* Clean pages are only ever parked ahead, so reclaim must have something to take first. */
	decoy = disk_file(DECOY_SIZE);
	file = disk_file(BATCH_SIZE);
	view = map_file(file, BATCH_SIZE, PROT_READ);
	NEED(!madvise(view, BATCH_SIZE, MADV_COLD));
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		CHECK(peer_read(view + at) == OLD);
	/* A batch that finds nothing may wake a worker on the peer's CPU, which flushes it. */
	for (int batch = 0; batch < 6 && resident(view + BATCH_SIZE / 2); batch++)
		reclaim_a_batch();
	take_freed_frames();
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		NEED(pwrite(file, &value, 1, at) == 1);
	for (size_t at = 0; at < BATCH_SIZE; at += PAGE)
		CHECK(peer_read(view + at) == NEW);
	unmap(view, BATCH_SIZE);
	close(file);
	close(decoy);
}

/* Once the epoch is over, the kernel takes it that no TLB holds a parked PTE, and flushes nothing. */
static void protect_meanwhile(void)
{
	char *memory = park_ahead_for_sure(), *page = memory + COLD_SIZE / 2;

	peer_leave();
	NEED(falls_to_zero("pending_states"));
	NEED(!mprotect(page, PAGE, PROT_READ));
	peer_return();
	CHECK(peer_write(page, STORED) == FAULT);
	CHECK(all_are(memory, COLD_SIZE, OLD));
	forget(memory);
}

TESTS_AFTER_ABSENCE(parked_page_is_protected, protect_meanwhile, OWN_CGROUP | SWAP, "GENERATION",
		    "reclaim_parked_ahead parking_deferred")

static long pages_parked(void)
{
	return counter("reclaim_parked") + counter("reclaim_parked_ahead");
}

/* While no other CPU has the process, parking is in vain. That must not put reclaim off for long. */
TEST(reclaim_goes_on_parking_after_a_pause, KNOWN_MACHINE, .guards = "PATIENCE",
	.shows = "reclaim_parked_ahead", .rounds = 1)
{
	char *memory;
	long before;
	pid_t other;

	plan_absence(ASLEEP);
	forget(park_ahead_for_sure());
	other = occupy_peer_cpu();
	memory = map_fresh(ARENA, 16 * COLD_SIZE);
	keep_pages_small(memory, 16 * COLD_SIZE);
	memset(memory, OLD, 16 * COLD_SIZE);
	NEED(!madvise(memory, 16 * COLD_SIZE, MADV_COLD));
	peer_leave();
	/* Newer kernels take the peer's CPU out of the mask at a flush, once in a second. */
	usleep(1100000);
	NEED(!mprotect(memset(map_fresh(NULL, PAGE), OLD, PAGE), PAGE, PROT_READ));
	before = pages_parked();
	reclaim_a_batch();
	NEED(pages_parked() == before);

	kill(other, SIGKILL);
	waitpid(other, NULL, 0);
	peer_return();
	for (int batch = 0; batch < 3; batch++)
		reclaim_a_batch();
	CHECK(pages_parked() > before);
}

static long hinting_faults(void)
{
	need_parking();
	return number_after("/proc/vmstat", "numa_hint_faults ");
}

/* The peer is on the other node, and balancing is off. */
TEST(touch_of_a_parked_page_keeps_it_where_it_is, KNOWN_MACHINE, .guards = "RESCUE",
	.shows = "pages_rescued", .rounds = 2)
{
	long hints = hinting_faults();
	char *memory = park_ahead_for_sure(), *page = memory + COLD_SIZE / 2;
	int node = node_of(page);

	/* A real flush, so that the peer faults. */
	NEED(!mprotect(map_used(NULL, PAGE), PAGE, PROT_NONE));
	peer_touch(memory, COLD_SIZE);
	CHECK(node >= 0 && node_of(page) == node);
	CHECK(hinting_faults() == hints);
	forget(memory);
}

/* Reclaim need not take what latr foresaw, or anything, so this may have to try again. */
static bool reclaim_spares_touched_pages(bool *took_any)
{
	char *memory = park_ahead_for_sure();
	int touched_gone = 0, others_gone = 0;

	/* With this advice, the kernel itself pays no heed to a touch. */
	NEED(!madvise(memory, COLD_SIZE, MADV_SEQUENTIAL));
	for (int page = 0; page < COLD_PAGES; page += 8)
		CHECK(memory[page * PAGE] == OLD);
	reclaim_a_batch();
	for (int page = 0; page < COLD_PAGES; page++)
		*(page % 8 ? &others_gone : &touched_gone) += !resident(memory + page * PAGE);
	forget(memory);
	*took_any |= others_gone || touched_gone;
	return others_gone >= 16 && !touched_gone;
}

TEST(page_touched_in_its_epoch_stays_in_memory, KNOWN_MACHINE, .guards = "KEEP_TOUCHED",
	.shows = "pages_rescued", .rounds = 1)
{
	bool spared = false, took_any = false;

	for (int tries = 0; tries < 6 && !spared; tries++)
		spared = reclaim_spares_touched_pages(&took_any);
	NEED(took_any);
	CHECK(spared);
}

TEST(switching_reclaim_off_leaves_nothing_parked, SPARE_MACHINE, .guards = "UNPARK",
	.shows = "reclaim_parked_ahead pages_unparked", .rounds = 1)
{
	char *memory = park_ahead_for_sure();
	long rescued;

	put(RECLAIM_STATE, "off");
	rescued = counter("pages_rescued");
	peer_touch(memory, COLD_SIZE);
	rescued = counter("pages_rescued") - rescued;
	put(RECLAIM_STATE, "on");
	CHECK(!rescued && all_are(memory, COLD_SIZE, OLD));
}

/* Our hinting fault moves the page, which the peer has only read, to our node. */
TEST(numa_moves_no_page_that_a_cpu_still_reaches, SPARE_MACHINE,
	.guards = "TICK,SWITCH,EPOCH_FLUSH", .shows = "numa_deferred forced_epoch", .rounds = 5)
{
	long cpus = number_after(WORKER_CPUS, "");
	char *page = map_used(ARENA, PAGE);
	time_t end = time(NULL) + 20 * slowdown();
	int node = 1, status;
	bool seen = true;

	need_parking();
	need_second_node();
	/* The worker's CPU flushes at once, so we fault and the peer does not. */
	put(WORKER_CPUS, "1");
	hold_for_long();
	NEED(!syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE));
	put(BALANCING, "1");
	for (char value = 0; node && seen && time(NULL) < end; value ^= 1) {
		*page = value;
		seen = peer_read(page) == value;
		node = node_of(page);
	}
	put(WORKER_CPUS, "%ld", cpus);
	CHECK(seen);
	NEED(!node);
}

#define REMOTE_SIZE (8 * MIB)

static long add_one_to_each_page(void *memory)
{
	for (size_t at = 0; at < REMOTE_SIZE; at += PAGE)
		((char *)memory)[at]++;
	return 0;
}

/* The worker parks on our CPU, while the peer's hinting faults ask to move pages to its node. */
TEST(numa_puts_off_a_move_while_its_worker_parks, SPARE_MACHINE, .shows = "numa_deferred numa_put_off",
	.rounds = 1)
{
	long cpus = number_after(WORKER_CPUS, ""), before = counter("numa_put_off");
	char *memory = map_fresh(ARENA, REMOTE_SIZE), passes = 0;
	time_t end = time(NULL) + 5 * slowdown();

	need_parking();
	need_second_node();
	keep_pages_small(memory, REMOTE_SIZE);
	NEED(!madvise(memory, REMOTE_SIZE, MADV_POPULATE_WRITE));
	put(WORKER_CPUS, "1");
	put(BALANCING, "1");
	for (; counter("numa_put_off") == before && time(NULL) < end; passes++)
		peer_call(add_one_to_each_page, memory);
	put(WORKER_CPUS, "%ld", cpus);
	for (size_t at = 0; at < REMOTE_SIZE; at += PAGE)
		CHECK(memory[at] == passes);
}
