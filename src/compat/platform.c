// SPDX-License-Identifier: GPL-2.0
/* Which kernels, CPUs, hypervisors, devices and files latr can work with. */
#include "base/latr.h"

#include <linux/fs.h>
#include <linux/kallsyms.h>
#include <linux/magic.h>
#include <asm/cpufeature.h>
#include <asm/paravirt.h>

#include "compat/compat.h"
#include "compat/symbols.h"
#include "compat/tlb.h"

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
				 "Linux %s is untested (supported: %s); to try it anyway, load latr with allow_untested=1",
				 OWN_SERIES, LATR_SERIES);
	return 0;
}

#define NATIVE_FLUSH	"native_flush_tlb_multi"
#define KVM_FLUSH	"kvm_flush_tlb_multi"
#define HYPERV_FLUSH	"hyperv_flush_tlb_multi"

bool latr_flushes_by_hypercall __read_mostly;

/* Whether the kernel sends its flushes of other CPUs to the function with this @name. */
static bool flushes_through(const char *name)
{
	char function[KSYM_SYMBOL_LEN] = NATIVE_FLUSH;

#ifdef CONFIG_PARAVIRT
	sprint_symbol_no_offset(function, (unsigned long)pv_ops.mmu.flush_tlb_multi);
#endif
	return !strcmp(function, name);
}

/*
 * The one function to hook for a flush of other CPUs. KVM's version drops preempted vCPUs, and then calls
 * the native one. Hyper-V's calls that only if its hypercall fails.
 */
const char *latr_platform_flush_function(void)
{
	latr_flushes_by_hypercall = flushes_through(HYPERV_FLUSH);
	return latr_flushes_by_hypercall ? HYPERV_FLUSH : NATIVE_FLUSH;
}

/* Why flushes on this machine cannot be deferred, or NULL if they can. */
const char *latr_platform_flush_bypass(void)
{
	if (!flushes_through(NATIVE_FLUSH) && !flushes_through(KVM_FLUSH) && !flushes_through(HYPERV_FLUSH))
		return "the hypervisor flushes remote TLBs itself, so there is no IPI to save";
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

#ifdef CONFIG_MMU_NOTIFIER

/* The start of a structure that is private to mm/mmu_notifier.c. */
struct mmu_notifier_subscriptions {
	struct hlist_head list;
	bool has_itree;
	spinlock_t lock;	/* protects @list */
};

LATR_LAYOUT(mmu_notifier_subscriptions, LATR_MEMBER(mmu_notifier_subscriptions, struct hlist_head, list),
	    LATR_MEMBER(mmu_notifier_subscriptions, bool, has_itree),
	    LATR_MEMBER(mmu_notifier_subscriptions, spinlock_t, lock));

static struct latr_symbol subscribing = {
	.name = "__mmu_notifier_register", .layout = &latr_layout_mmu_notifier_subscriptions
};

/* Such a device asks to hear of each flush. Older kernels have one callback for that, which KVM uses too. */
static bool walks_tables(const struct mmu_notifier_ops *ops)
{
#ifdef LATR_HAVE_SECONDARY_TLBS
	return ops->arch_invalidate_secondary_tlbs;
#else
	return ops->invalidate_range && !ops->invalidate_range_start;
#endif
}

/*
 * Any other notifier, such as that of KVM, a GPU or RDMA, keeps tables of its own. The kernel has it drop
 * its entries before a PTE goes, whether or not a flush follows. Never sleeps, and says yes if in doubt.
 */
bool latr_notifiers_walk_tables(struct mm_struct *mm)
{
	struct mmu_notifier_subscriptions *all = mm->notifier_subscriptions;
	struct mmu_notifier *notifier;
	bool walks = false;

	if (!spin_trylock(&all->lock))
		return true;
	hlist_for_each_entry(notifier, &all->list, hlist)
		walks |= walks_tables(notifier->ops);
	spin_unlock(&all->lock);
	return walks && latr_guard(WALKER);
}

/* A driver that subscribes to ranges takes it that a PTE stays present until it hears otherwise. */
bool latr_notifiers_mirror_tables(struct mm_struct *mm)
{
	return mm->notifier_subscriptions->has_itree && latr_guard(MIRROR);
}

#endif

struct latr_symbol *const latr_platform_symbols[] = {
#ifdef CONFIG_MMU_NOTIFIER
	&subscribing,
#endif
	NULL
};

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
