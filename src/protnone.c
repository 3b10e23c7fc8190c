// SPDX-License-Identifier: GPL-2.0
/*
 * The protnone feature: no flush for a purge of pages that no TLB can hold.
 *
 * Runtimes such as V8 make memory PROT_NONE and then purge it with MADV_DONTNEED. The
 * kernel flushes for both calls. But mprotect() keeps the VMA locked until its flush is
 * done, and a TLB never takes an entry that is not present. So while a VMA allows no
 * access, no TLB holds any of its pages, and the second flush has nothing to do.
 *
 * We let the kernel clear the PTEs, and then take them off its list of what to flush. It
 * still flushes if page tables were freed, or if any other flush of the process is
 * pending, which includes an open epoch.
 */
#include "base/latr.h"

#include <linux/mmu_notifier.h>

#include "compat/hooks/zap.h"
#include "compat/tlb/tlb.h"
#include "core/policy.h"
#include "core/selftest.h"

LATR_FEATURE(protnone);
LATR_COUNTER(protnone_spared);

static bool zap_concerns_us(struct vm_area_struct *vma)
{
	return (!(vma->vm_flags & VM_ACCESS_FLAGS) || !latr_guard(NO_ACCESS)) &&
	       !(vma->vm_flags & ~LATR_PLAIN_VM_FLAGS) && vma_is_anonymous(vma) &&
	       vma->vm_mm == current->mm && !mm_has_notifiers(vma->vm_mm) &&
	       latr_policy_admits(&latr_protnone_feature, vma->vm_mm);
}

static void before_zap_flush(struct mmu_gather *tlb, struct mm_struct *mm)
{
	if (latr_gather_spare_flush(tlb)) {
		latr_counter_add(&latr_protnone_spared, 1);
		latr_count_many(LATR_IPIS_AVOIDED, latr_tlb_audience(mm).cpus);
	}
}

static struct latr_symbol *const protnone_symbols[] = { LATR_ZAP_SYMBOLS, NULL };

static bool purge_is_seen(void *unused, unsigned long area)
{
	return latr_try_map(area, LATR_PRIVATE) && latr_enters(zap, latr_try_advice(area, MADV_DONTNEED));
}

static const struct latr_check checks[] = { { "MADV_DONTNEED", purge_is_seen }, {} };

struct latr_feature latr_protnone_feature = {
	.name = "protnone",
	.part = {
		.hooks = LATR_TABLES(protnone_symbols),
		.counters = LATR_COUNTERS(&latr_protnone_spared),
		.checks = checks,
		.bypass = latr_tlb_flush_flaw,
	},
};
