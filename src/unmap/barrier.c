// SPDX-License-Identifier: GPL-2.0
/*
 * Let a program close the window after its own munmap() calls.
 *
 * Until a deferred flush is done, another thread may still use the unmapped pages. A program that
 * must rule that out calls membarrier(), which promises to have reached every thread. So it
 * flushes too, if an unmap of that process is not yet proven.
 */
#include "base/latr.h"

#include <uapi/linux/membarrier.h>

#include "compat/tlb/tlb.h"
#include "unmap/pieces.h"
#include "unmap/unmaps.h"

/* The other commands only ask or register. */
#define BARRIERS \
	(MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED | \
	 MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE | MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ)

static void before_membarrier(struct ftrace_regs *regs)
{
	struct latr_unmaps *unmaps = latr_unmaps_of(current->mm);
	u64 generation = unmaps ? READ_ONCE(unmaps->deferred) : 0;

	if (!generation || generation <= latr_quarantine_proven(&unmaps->quarantine) ||
	    !(latr_barrier_command(latr_arg(regs, membarrier, call)) & BARRIERS) || !latr_guard(MEMBARRIER))
		return;
	latr_count_force(LATR_FORCED_MEMBARRIER, latr_tlb_flush_mm(current->mm));
	latr_quarantine_prove(&unmaps->quarantine, generation);
}

LATR_OBSERVER(membarrier, before_membarrier, .optional = !IS_ENABLED(CONFIG_MEMBARRIER));
LATR_OBSERVER(membarrier_ia32, before_membarrier,
	      .optional = !IS_ENABLED(CONFIG_MEMBARRIER) || !IS_ENABLED(CONFIG_IA32_EMULATION));

struct latr_symbol *const latr_barrier_symbols[] = {
	&latr_hook(membarrier),
	&latr_hook(membarrier_ia32),
	NULL
};
