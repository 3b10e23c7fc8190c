// SPDX-License-Identifier: GPL-2.0
/* Which kernels, CPUs and hypervisors latr can work with. */
#include "base/latr.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <asm/cpufeature.h>
#include <asm/paravirt.h>

#include "compat/compat.h"
#include "compat/symbols.h"

/* This kernel's name in the list of dkms.conf. RHEL's version of Linux says little about its code. */
#ifdef RHEL_RELEASE_CODE
#define OWN_SERIES "RHEL-" __stringify(RHEL_MAJOR) "." __stringify(RHEL_MINOR)
#else
#define OWN_SERIES __stringify(LINUX_VERSION_MAJOR) "." __stringify(LINUX_VERSION_PATCHLEVEL)
#endif

static bool series_is_tested(void)
{
	return strstr(" " LATR_SERIES ",", " " OWN_SERIES ",") && latr_guard(TESTED_SERIES);
}

int latr_platform_check(bool allow_untested)
{
	if (IS_ENABLED(CONFIG_CFI_CLANG) || IS_ENABLED(CONFIG_CFI) || IS_ENABLED(CONFIG_FINEIBT))
		return latr_fail(-EOPNOTSUPP,
				 "this kernel uses kCFI or FineIBT; boot one built without them");
	/* The self-test does not try a function whose callers are all in other files. */
	if (IS_ENABLED(CONFIG_LTO) && !allow_untested)
		return latr_fail(-EOPNOTSUPP,
				 "this kernel was built with LTO, which can inline any function that latr hooks; boot one built without it");
#ifndef LATR_HAVE_LOCKED_STACK_GROWTH
	/* Its backstop could then change the quarantine while a munmap() does. */
	if (!allow_untested)
		return latr_fail(-EOPNOTSUPP,
				 "this kernel grows stacks without the mmap write lock; update it, or to try it anyway, load latr with allow_untested=1");
#endif
	if (!series_is_tested() && !allow_untested)
		return latr_fail(-EOPNOTSUPP,
				 "Linux %s is untested (tested: %s); to try it anyway, load latr with allow_untested=1",
				 OWN_SERIES, LATR_SERIES);
	return 0;
}

LATR_OPTIONAL(native_flush_tlb_multi);
LATR_OPTIONAL(kvm_flush_tlb_multi);

struct latr_symbol *const latr_platform_symbols[] = {
	&latr_symbol(native_flush_tlb_multi),
	&latr_symbol(kvm_flush_tlb_multi),
	NULL
};

/* Why flushes on this machine cannot be deferred, or NULL if they can. */
const char *latr_platform_flush_bypass(void)
{
#ifdef CONFIG_PARAVIRT
	unsigned long flush = (unsigned long)pv_ops.mmu.flush_tlb_multi;

	/* KVM's version drops preempted vCPUs, then calls the native one. */
	if (flush != latr_symbol(native_flush_tlb_multi).address &&
	    flush != latr_symbol(kvm_flush_tlb_multi).address)
		return "the hypervisor flushes remote TLBs itself, so there is no IPI to save";
#endif
#ifdef CONFIG_BROADCAST_TLB_FLUSH
	/*
	 * A process that is seen on four CPUs at once gets a global ASID. From then on it is flushed
	 * by broadcast and ignores the flush generation, so a sweep would prove nothing. The others
	 * still send IPIs, but any of them may get such an ASID while its flush is deferred.
	 */
	if (cpu_feature_enabled(X86_FEATURE_INVLPGB))
		return "with INVLPGB the kernel flushes remote TLBs itself for any process that has run on four or more CPUs at once, which latr cannot follow; other processes still send IPIs. To use this feature, boot with tlbi=ipi, or clearcpuid=419 before Linux 7.2";
#endif
	return NULL;
}

/* Whether every file page behind @vma is an ordinary, counted page-cache page. */
bool latr_maps_page_cache(const struct vm_area_struct *vma)
{
	const struct inode *inode = file_inode(vma->vm_file);

	if (!S_ISREG(inode->i_mode) || IS_DAX(inode))
		return false;
	/* On 6.1, XFS wraps filemap_map_pages() in a lock. */
	return vma->vm_ops->map_pages == filemap_map_pages ||
	       (vma->vm_ops->map_pages && inode->i_sb->s_magic == XFS_SUPER_MAGIC);
}
