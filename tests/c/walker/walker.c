// SPDX-License-Identifier: GPL-2.0
/* Give the process that loads this module an MMU notifier like that of an IOMMU which shares its page tables. */
#include <linux/mmu_notifier.h>
#include <linux/module.h>
#include <linux/sched.h>

static void flush_device(struct mmu_notifier *notifier, struct mm_struct *mm, unsigned long start,
			 unsigned long end)
{
}

static const struct mmu_notifier_ops ops = { .CALLBACK = flush_device };
static struct mmu_notifier notifier = { .ops = &ops };

static int __init walker_init(void)
{
	return mmu_notifier_register(&notifier, current->mm);
}

static void __exit walker_exit(void)
{
	mmu_notifier_unregister(&notifier, notifier.mm);
}

module_init(walker_init);
module_exit(walker_exit);

MODULE_DESCRIPTION("A stand-in for a device that walks page tables");
MODULE_LICENSE("GPL");
