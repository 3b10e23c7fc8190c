// SPDX-License-Identifier: GPL-2.0
/* Rule 4: a state retires when its targets have flushed, and they soon do. */
#include <signal.h>
#include <sys/resource.h>

#include "harness/harness.h"

TEST(retired_state_leaves_no_translation, NOTHING, .guards = "PROOF",
	.shows = "munmap_deferred retired")
{
	static int round;
	char *memory;

	tune("deadline_ms", 1);
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	/* A new setting drains. That needs no tick, after which PREEMPT_RT would flush anyway. */
	if (round++ % 2)
		tune("deadline_ms", 2);
	NEED(falls_to_zero("pending_states"));
	CHECK(peer_read(memory) == FAULT);
}

/* The pages between keep the page table, so each flush is for one page. */
static void check_sweep_of_a_few_pages(void)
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

TEST(sweep_of_a_few_pages_leaves_no_translation, NOTHING, .guards = "PRECISE",
	.shows = "sweeps_precise", .rounds = 10)
{
	check_sweep_of_a_few_pages();
}

/* With PTI, user mode has a PCID of its own, which the kernel's INVLPG does not reach. */
TEST(sweep_of_a_few_pages_reaches_the_user_pcid, KNOWN_MACHINE, .guards = "USER_PCID",
	.shows = "sweeps_precise", .rounds = 10)
{
	if (!file_has("/proc/cpuinfo", " pti ") || !file_has("/proc/cpuinfo", " pcid "))
		finish(SKIPPED, "this needs PTI and PCIDs");
	check_sweep_of_a_few_pages();
}

TEST(state_retires_although_its_target_never_sweeps, NOTHING, .guards = "TICK,SWITCH,DEADLINE",
	.shows = "munmap_deferred retired", .rounds = 5)
{
	char *memory = map_used(NULL, PAGE);

	unmap(memory, PAGE);
	CHECK(falls_to_zero("pending_states"));
	CHECK(!counter("held_bytes") && peer_read(memory) == FAULT);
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

TEST(thread_never_outruns_its_own_munmap, NOTHING, .guards = "SWITCH", .shows = "munmap_deferred")
{
	char *memory;

	need_real_time();
	memory = map_used(NULL, PAGE);
	unmap(memory, PAGE);
	run_on(PEER_CPU);
	CHECK(try_read(memory) == FAULT);
	run_on(BODY_CPU);
}

TEST(held_memory_stays_under_the_budget, NOTHING, .guards = "BUDGET",
	.shows = "munmap_deferred forced_budget")
{
	char *memory;

	tune("budget_kb", 64);
	memory = map_used(NULL, 32 * PAGE);
	for (size_t offset = 0; offset < 32 * PAGE; offset += 8 * PAGE) {
		unmap(memory + offset, 8 * PAGE);
		CHECK(counter("held_bytes") <= 64 * 1024);
	}
	/* On a slow kernel the peer ticks while the gauge is read, so leave it no such time. */
	memory = map_used(NULL, 24 * PAGE);
	unmap(memory, 12 * PAGE);
	unmap(memory + 12 * PAGE, 12 * PAGE);
	CHECK(counter("held_bytes") <= 64 * 1024);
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

TEST(with_no_deadline_a_tickless_cpu_is_left_alone, NOTHING, .shows = "munmap_deferred",
	.rounds = 1)
{
	long forced = counter("forced_deadline");
	char *memory = map_used(NULL, PAGE);

	tune("deadline_ms", 0);
	unmap(memory, PAGE);
	usleep(600000);
	CHECK(counter("forced_deadline") == forced);
	CHECK(peer_read(map_fresh(memory, PAGE)) == 0);
}
