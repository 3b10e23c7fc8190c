// SPDX-License-Identifier: GPL-2.0
/*
 * The core's subscribers: where a CPU sweeps, and where the kernel's own shootdowns are counted.
 *
 * A CPU sweeps, as state_ring.c describes, at each tick and at each context switch.
 */
#include "base/latr.h"

#include "compat/tlb.h"
#include "core/scope.h"
#include "core/state_ring.h"
#include "hooks/syscall.h"

static void sweep_at_tick(const struct latr_on_nothing *tick)
{
	if (__this_cpu_read(latr_sweep_due) && latr_guard(TICK))
		latr_ring_sweep();
}

/*
 * The kernel flushes nothing when it switches between two threads of one process.
 * A thread that has called munmap() and then moves to a target CPU would so find its
 * old translations there. Sweeping at the switch makes sure that it faults.
 */
static void sweep_at_switch(void *data, bool preempt, struct task_struct *prev,
			    struct task_struct *next, unsigned int prev_state)
{
	if (__this_cpu_read(latr_sweep_due) && latr_guard(SWITCH))
		latr_ring_sweep();
}

int latr_sweeps_start(void)
{
	return latr_switches_watch(sweep_at_switch);
}

void latr_sweeps_stop(void)
{
	latr_switches_unwatch(sweep_at_switch);
}

#define CAUSES(X) \
	X(mprotect, MPROTECT) X(pkey_mprotect, MPROTECT) X(madvise, MADVISE) \
	X(process_madvise, MADVISE) X(munmap, MUNMAP) X(mmap, MAP_FIXED) X(mremap, MREMAP) \
	X(brk, BRK) X(fork, FORK) X(clone, FORK) X(clone3, FORK) X(msync, WRITEBACK) \
	X(fsync, WRITEBACK) X(fdatasync, WRITEBACK) X(sync_file_range, WRITEBACK) \
	X(move_pages, RECLAIM) X(migrate_pages, RECLAIM) X(mbind, RECLAIM)

#define NATIVE_ENTRY(name, cause) \
	[__NR_##name] = LATR_KERNEL_##cause,
#define IA32_ENTRY(name, cause) \
	[IA32_##name] = LATR_KERNEL_##cause,

/* By ABI and system call. 0 is no cause. */
static const u8 causes[2][IA32_process_madvise + 1] = { { CAUSES(NATIVE_ENTRY) }, { CAUSES(IA32_ENTRY) } };

/* This is read off the task that asks for the flush, so it needs no hook in the functions that it names. */
static enum latr_stat cause_of_flush(void)
{
	int nr;

	if (unlikely(!in_task()))
		return LATR_KERNEL_OTHER;
	if (unlikely(current->flags & PF_MEMALLOC))
		return LATR_KERNEL_RECLAIM;
	/* Of the kernel's workers, the flusher threads are those that plug their I/O. */
	if (unlikely(current->flags & PF_KTHREAD))
		return current->plug ? LATR_KERNEL_WRITEBACK : LATR_KERNEL_OTHER;
	nr = latr_syscall_number();
	if (nr < 0)
		return LATR_KERNEL_FAULT;
	return (nr < ARRAY_SIZE(*causes) ? causes[!!in_ia32_syscall()][nr] : 0) ?: LATR_KERNEL_OTHER;
}

/* No feature has taken this shootdown. Its counter rises by the CPUs that it interrupts. */
static bool count_shootdown(const struct latr_shootdown *shootdown)
{
	unsigned int ipis = latr_tlb_interrupted(shootdown->cpus, shootdown->info);

	if (ipis && !shootdown->replaced && !latr_tlb_flush_is_own()) {
		latr_count_many(cause_of_flush(), ipis);
		latr_tally(latr_tlb_flushed_mm(shootdown->info), LATR_TALLY_KERNEL_IPIS, ipis);
	}
	return false;
}

struct latr_subscriber latr_sweep_subscribers[] = {
	LATR_OBSERVE(tick, sweep_at_tick),
	LATR_HANDLE(shootdown, count_shootdown, NULL, .last = true),
	{}
};
