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

#include "compat/compat.h"
#include "compat/tlb.h"
#include "core/part.h"
#include "core/policy.h"

LATR_FEATURE(protnone);

static bool zap_concerns_us(const struct latr_zap *zap)
{
	struct vm_area_struct *vma = zap->vma;

	return (!(vma->vm_flags & VM_ACCESS_FLAGS) || !latr_guard(NO_ACCESS)) &&
	       !(vma->vm_flags & ~LATR_PLAIN_VM_FLAGS) && vma_is_anonymous(vma) &&
	       vma->vm_mm == current->mm && !mm_has_notifiers(vma->vm_mm) &&
	       latr_policy_admits(&latr_protnone_feature, vma->vm_mm);
}

static void zap_without_flush(struct latr_zap *zap)
{
	struct mm_struct *mm = zap->vma->vm_mm;

	zap->needs_no_flush = true;
	latr_proceed(zap, zap);
	if (zap->spared) {
		latr_count(LATR_PROTNONE_SPARED);
		latr_count_for(mm, IPIS_AVOIDED, latr_tlb_audience(mm).cpus);
	}
}

static struct latr_subscriber subscribers[] = { LATR_HANDLE(zap, zap_concerns_us, zap_without_flush), {} };

static bool purge_is_seen(void *unused, unsigned long area)
{
	return latr_try_map(area, LATR_PRIVATE) && latr_raises(zap, latr_try_advice(area, MADV_DONTNEED));
}

static const struct latr_check checks[] = { { "MADV_DONTNEED", purge_is_seen }, {} };

struct latr_feature latr_protnone_feature = {
	.name = "protnone",
	.part = {
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.checks = checks,
		.bypass = latr_tlb_flush_flaw,
	},
};
