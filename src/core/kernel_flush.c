// SPDX-License-Identifier: GPL-2.0
/*
 * Count the shootdowns that latr leaves to the kernel, by their cause.
 *
 * The cause is read off the task that asks for the flush, so this needs no hook in
 * the functions that it names. Each counter rises by the CPUs that are interrupted.
 */
#include "base/latr.h"

#include "base/stats.h"
#include "core/sweep_hook.h"
#include "core/syscall.h"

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

void latr_count_kernel_ipis(unsigned int ipis)
{
	latr_count_many(cause_of_flush(), ipis);
}
