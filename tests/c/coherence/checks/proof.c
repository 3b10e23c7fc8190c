// SPDX-License-Identifier: GPL-2.0
/* A state retires when its targets have flushed, and then gives back all that it held. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "lab.h"

/* With PTI, user mode has a PCID of its own, which the kernel's INVLPG does not reach. */
TEST(sweep_of_a_few_pages_reaches_the_user_pcid, KNOWN_MACHINE, .guards = "USER_PCID",
	.shows = "sweeps_precise", .rounds = 10)
{
	if (!file_has("/proc/cpuinfo", " pti ") || !file_has("/proc/cpuinfo", " pcid "))
		finish(SKIPPED, "this needs PTI and PCIDs");
	check_sweep_of_a_few_pages();
}

static long context_switches(void *unused)
{
	struct rusage usage;

	(void)unused;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw + usage.ru_nvcsw;
}

TEST(tick_sweeps_a_thread_that_never_leaves_its_cpu, KNOWN_MACHINE, .guards = "TICK",
	.shows = "munmap_deferred sweeps", .rounds = 1)
{
	long deferred = counter("munmap_deferred");
	bool swept = false;
	int undisturbed = 0;

	if (peer_is_tickless())
		finish(SKIPPED, "the peer has no tick");
	hold_for_long();
	/* Or a kernel thread that has settled on its CPU could disturb every try. */
	if (access("/sys/kernel/realtime", F_OK))
		NEED(!peer_call(become_real_time, NULL));
	for (int tries = 0; tries < 50 && undisturbed < 20 && !swept; tries++) {
		long switches = peer_call(context_switches, NULL), sweeps = counter("sweeps");

		unmap(map_used(NULL, PAGE), PAGE);
		usleep(20000);
		sweeps = counter("sweeps") - sweeps;
		switches = peer_call(context_switches, NULL) - switches;
		undisturbed += !switches;
		swept = sweeps && !switches;
	}
	if (!undisturbed && !access("/sys/kernel/realtime", F_OK))
		finish(SKIPPED, "PREEMPT_RT switches to a softirq thread after most ticks");
	NEED(undisturbed && counter("munmap_deferred") != deferred);
	CHECK(swept);
}

static long sleep_for_good(void *unused)
{
	(void)unused;
	return pause();
}

/* Newer kernels leave the peer's old CPU in mm_cpumask() until a flush trims that. */
TEST(deferred_flush_still_trims_the_mask_of_cpus, KNOWN_MACHINE, .guards = "TRIM",
	.shows = "munmap_deferred", .rounds = 1)
{
	pid_t other;
	long trims;

	need_kernel(6, 14);
	other = occupy_peer_cpu();
	/* Copy what the fork has shared now. Later, those flushes could take the CPU out. */
	for (int i = 0; i < 10; i++) {
		trims = counter("forced_trim");
		unmap(map_used(NULL, PAGE), PAGE);
		usleep(1000);
	}
	peer_start(sleep_for_good, NULL);
	for (int i = 0; i < 50 && counter("forced_trim") == trims; i++) {
		usleep(50000);
		*map_fresh(ARENA, PAGE) = OLD;
		unmap(ARENA, PAGE);
	}
	kill(other, SIGKILL);
	CHECK(counter("forced_trim") != trims);
}

/* With PTI, only what the kernel has touched is cached under the PCID that an idle CPU has. */
static long write_in_both_modes(void *address)
{
	*(char *)address = OLD;
	return uname(address);
}

/* An idle CPU keeps the address space loaded, and may walk its tables. Only the lab's CPU sees that. */
TEST(idle_cpu_keeps_no_freed_page_table, KNOWN_MACHINE | LAB_CPU, .guards = "LAZY_TABLES",
	.shows = "munmap_deferred", .rounds = 3, .absence = &asleep)
{
	char *memory;

	memory = map_fresh(ARENA, 2 * HUGE);
	keep_pages_small(memory, 2 * HUGE);
	NEED(!peer_call(write_in_both_modes, memory) && !peer_call(write_in_both_modes, memory + HUGE));
	peer_leave();
	unmap(memory, 2 * HUGE);
	NEED(falls_to_zero("pending_states"));
	/* The kernel frees tables after a grace period. */
	usleep(100000);
	peer_return();
	CHECK(peer_read(memory) == FAULT);
}

static long shootdowns_of_peer(void)
{
	const char *row = strstr(read_whole("/proc/interrupts"), "TLB:");
	long count = 0;

	NEED(row && sscanf(row, "TLB: %*d %ld", &count) == 1);
	return count;
}

/* The CPU that such a kernel can miss is in the middle of a switch, and so can look idle. */
TEST(own_flush_reaches_the_whole_mask_if_the_kernels_can_miss_a_cpu, KNOWN_MACHINE,
	.guards = "WHOLE_MASK", .shows = "dontneed_released", .rounds = 3, .absence = &asleep)
{
	char *memory;
	long before, released;

	if (!file_has("/sys/kernel/latr/features/protnone/reason", "can miss a CPU"))
		finish(SKIPPED, "this kernel's flush misses no CPU");
	memory = map_used(ARENA, 8 * PAGE);
	purge(memory, 8 * PAGE);
	peer_leave();
	before = shootdowns_of_peer();
	released = counter("dontneed_released");
	NEED(!resident(memory));
	/* With no memory for its record, latr leaves a purge to the kernel, and has nothing to release. */
	if (counter("dontneed_released") != released)
		CHECK(shootdowns_of_peer() > before);
	peer_return();
}

/* More pages than one batch of a gather lists, and more tables than the cgroup's slack hides. */
#define DENSE		(600 * PAGE)
#define SPARSE		(64 * HUGE)

static long charged(void)
{
	return number_after(cgroup_file("memory.current"), "");
}

/* latr frees a gather's batches with a loop of its own. Page tables may wait for RCU as well. */
TEST(large_unmap_gives_back_every_page_and_table, KNOWN_MACHINE, .shows = "munmap_deferred",
	.rounds = 1)
{
	long limit;
	time_t end;

	NEED(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	enter_cgroup("max", "0");
	limit = charged() + MIB;
	for (int call = 0; call < 8; call++) {
		map_fresh(ARENA, SPARSE);
		for (size_t offset = 0; offset < SPARSE; offset += offset < DENSE ? PAGE : HUGE)
			ARENA[offset] = OLD;
		unmap(ARENA, SPARSE);
	}
	end = time(NULL) + 30 * slowdown();
	while (charged() > limit && time(NULL) < end)
		usleep(10000);
	CHECK(charged() <= limit);
}

/* The page is alone in its block, and far into it. */
TEST(sweep_for_a_freed_table_is_precise, KNOWN_MACHINE, .guards = "NARROW", .shows = "munmap_deferred", .rounds = 1)
{
	long before = counter("sweeps_precise");

	tune("deadline_ms", 5);
	for (int tries = 0; tries < 10 && counter("sweeps_precise") == before; tries++) {
		char *page = map_used(ARENA + HUGE - PAGE, PAGE);

		map_used(ARENA + HUGE, PAGE);
		unmap(page, PAGE);
		NEED(falls_to_zero("pending_states"));
		CHECK(peer_read(page) == FAULT);
	}
	CHECK(counter("sweeps_precise") != before);
}

/* Nothing sleeps here, so a tick is unlikely to flush the peer in place of the proof. */
TEST(forced_proof_leaves_no_translation, KNOWN_MACHINE, .guards = "TICK,SWITCH,PROOF",
	.shows = "munmap_deferred forced_budget")
{
	char *memory;

	tune("budget_kb", 32);
	memory = map_used(ARENA, 13 * PAGE);
	unmap(memory, 6 * PAGE);
	unmap(memory + 6 * PAGE, 6 * PAGE);
	CHECK(peer_read(memory) == FAULT);
}
