// SPDX-License-Identifier: GPL-2.0
/*
 * Count the shootdowns that latr leaves to the kernel, by their cause.
 *
 * The cause is read off the task that asks for the flush, so this needs no hook in
 * the functions that it names. Each counter rises by the CPUs that are interrupted.
 */
#include "base/latr.h"

#include "base/stats.h"
#include "compat/tlb/tlb.h"
#include "core/sweep_hook.h"
#include "core/syscall.h"

#define CAUSES(X) \
	X(mprotect, MPROTECT) X(pkey_mprotect, MPROTECT) X(madvise, MADVISE) \
	X(process_madvise, MADVISE) X(munmap, MUNMAP) X(mmap, MAP_FIXED) X(mremap, MREMAP) \
	X(brk, BRK) X(fork, FORK) X(clone, FORK) X(clone3, FORK) X(msync, WRITEBACK) \
	X(fsync, WRITEBACK) X(fdatasync, WRITEBACK) X(sync_file_range, WRITEBACK)

#define NATIVE_CASE(name, cause)	case __NR_##name: return LATR_KERNEL_##cause;
#define IA32_CASE(name, cause)		case IA32_##name: return LATR_KERNEL_##cause;

static enum latr_stat cause_in_syscall(int nr)
{
	if (in_ia32_syscall()) {
		switch (nr) {
		CAUSES(IA32_CASE)
		}
	} else {
		switch (nr) {
		CAUSES(NATIVE_CASE)
		}
	}
	return nr < 0 ? LATR_KERNEL_FAULT : LATR_KERNEL_OTHER;
}

static enum latr_stat cause_of(struct latr_flush flush)
{
	if (!in_task())
		return LATR_KERNEL_OTHER;
	/* Reclaim and migration flush in batches, which name no address space. */
	if (!flush.mm || (current->flags & PF_MEMALLOC))
		return LATR_KERNEL_RECLAIM;
	/* Of the kernel's workers, the flusher threads are those that plug their I/O. */
	if (current->flags & PF_KTHREAD)
		return current->plug ? LATR_KERNEL_WRITEBACK : LATR_KERNEL_OTHER;
	return cause_in_syscall(latr_syscall_number());
}

void latr_count_kernel_flush(const struct cpumask *cpus, const struct flush_tlb_info *info)
{
	struct latr_flush flush = latr_tlb_describe(info);

	if (!flush.is_own)
		latr_count_many(cause_of(flush), latr_tlb_count_ipis(cpus, info));
}
