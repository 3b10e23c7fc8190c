// SPDX-License-Identifier: GPL-2.0
/* The budget counts what a reference really keeps, and what lies outside it has a limit too. */
#include <time.h>

#include "harness/harness.h"

/* More ranges than fit into the NUMA jobs of two CPUs. */
#define MANY_MAPPINGS	9000
#define SCAN_SIZE	"/sys/kernel/debug/sched/numa_balancing/scan_size_mb"

/* The last page that is mapped keeps all of a huge one. Anything may drain the ring meanwhile. */
TEST(part_of_a_huge_page_counts_as_all_of_it, NOTHING, .guards = "WHOLE_FOLIO",
	.shows = "munmap_deferred", .rounds = 5)
{
	long deferred = counter("munmap_deferred"), held;

	hold_for_long();
	peer_touch(map_huge(ARENA), PAGE);
	map_at(ARENA, HUGE - PAGE, PROT_NONE, PRIVATE, -1);
	unmap(ARENA + HUGE - PAGE, PAGE);
	held = counter("held_bytes");
	CHECK(held >= (long)HUGE || !held || counter("munmap_deferred") != deferred + 1);
}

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
