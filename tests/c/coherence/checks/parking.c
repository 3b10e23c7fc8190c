// SPDX-License-Identifier: GPL-2.0
/* Reclaim, KSM and AutoNUMA take pages whose PTEs latr has parked. */
#include <linux/mempolicy.h>
#include <signal.h>

#include "lab.h"

#define MGLRU		"/sys/kernel/mm/lru_gen/enabled"
#define RECLAIM_STATE	"/sys/kernel/latr/features/reclaim/state"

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
	.shows = FORCED_PROOF, .rounds = 24)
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

static long pages_parked(void)
{
	return counter("reclaim_parked") + counter("reclaim_parked_ahead");
}

/* While no other CPU has the process, parking is in vain. That must not put reclaim off for long. */
TEST(reclaim_goes_on_parking_after_a_pause, KNOWN_MACHINE, .guards = "PATIENCE",
	.shows = "reclaim_parked_ahead", .rounds = 1, .absence = &asleep)
{
	char *memory;
	long before;
	pid_t other;

	unmap_parked(park_ahead_for_sure());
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

TEST(pages_that_a_driver_mirrors_are_not_parked, SPARE_MACHINE, .guards = "MIRROR",
	.shows = "reclaim_parked_ahead", .rounds = 1)
{
	long before;

	unmap_parked(park_ahead_for_sure());
	attach_device("mirror=1");
	NEED(!madvise(map_used(ARENA, 4 * COLD_SIZE), 4 * COLD_SIZE, MADV_COLD));
	before = pages_parked();
	for (int batch = 0; batch < 4; batch++)
		reclaim_a_batch();
	CHECK(pages_parked() == before);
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
	unmap_parked(memory);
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
	unmap_parked(memory);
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

/* More ranges than fit into the NUMA jobs of two CPUs. */
#define MANY_MAPPINGS	9000
#define SCAN_SIZE	"/sys/kernel/debug/sched/numa_balancing/scan_size_mb"

static long completed_scans(void)
{
	return number_after("/proc/self/sched", "numa_scan_seq");
}

static long end_real_time(void *unused)
{
	(void)unused;
	return sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
}

/* The scanner comes by as a thread uses CPU time. */
static void stay_busy(void)
{
	for (int turn = 0; turn < 200; turn++)
		relax();
}

/* The peer keeps the workers off their CPU, so the jobs pile up. */
TEST(numa_jobs_that_wait_are_capped, SPARE_MACHINE, .guards = "JOB_CAP", .shows = "numa_deferred",
	.rounds = 1)
{
	long cpus = number_after(WORKER_CPUS, ""), refused = counter("fallback_no_room"), size, scans;
	long deferred = counter("numa_deferred");
	char *memory = map_used(ARENA, MANY_MAPPINGS * PAGE);
	time_t end = time(NULL) + 30 * slowdown();

	need_parking();
	for (int page = 0; page < MANY_MAPPINGS; page += 2)
		NEED(!madvise(memory + page * PAGE, PAGE, MADV_RANDOM));
	size = number_after(SCAN_SIZE, "");
	NEED(!peer_call(become_real_time, NULL));
	put(SCAN_SIZE, "256");
	put(WORKER_CPUS, "2");
	put(BALANCING, "1");
	scans = completed_scans() + 3;
	while (counter("fallback_no_room") == refused && completed_scans() < scans && time(NULL) < end)
		stay_busy();
	/* Now the jobs run. Their flush is deferred only while a thread of ours is on another CPU. */
	NEED(!peer_call(end_real_time, NULL));
	while (counter("numa_deferred") == deferred && time(NULL) < end)
		stay_busy();
	put(WORKER_CPUS, "%ld", cpus);
	put(SCAN_SIZE, "%ld", size);
	NEED(time(NULL) < end);
	CHECK(counter("fallback_no_room") != refused);
	NEED(falls_to_zero("pending_states"));
}
