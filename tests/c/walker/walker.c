// SPDX-License-Identifier: GPL-2.0
/*
 * A stand-in for drivers. It gives the process that loads it an MMU notifier: like that of an IOMMU which
 * shares its page tables, or with `mirror=1` like that of a driver which copies them. With `isolate=1`
 * each zone also seems to have a range that CMA is emptying.
 */
#include <linux/mmu_notifier.h>
#include <linux/module.h>
#include <linux/sched.h>

static bool mirror, isolate;
module_param(mirror, bool, 0);
module_param(isolate, bool, 0);

static void flush_device(struct mmu_notifier *notifier, struct mm_struct *mm, unsigned long start,
			 unsigned long end)
{
}

static bool drop_copies(struct mmu_interval_notifier *notifier, const struct mmu_notifier_range *range,
			unsigned long sequence)
{
	mmu_interval_set_seq(notifier, sequence);
	return true;
}

static const struct mmu_notifier_ops walker_ops = { .CALLBACK = flush_device };
static const struct mmu_interval_notifier_ops mirror_ops = { .invalidate = drop_copies };
static struct mmu_notifier walker = { .ops = &walker_ops };
static struct mmu_interval_notifier copier;

static void count_as_isolated(int blocks)
{
	int node, zone;

	for_each_online_node(node)
		for (zone = 0; zone < MAX_NR_ZONES; zone++)
			NODE_DATA(node)->node_zones[zone].nr_isolate_pageblock += blocks;
}

static int __init walker_init(void)
{
	int error = mirror ? mmu_interval_notifier_insert(&copier, current->mm, 0, TASK_SIZE, &mirror_ops) :
			     mmu_notifier_register(&walker, current->mm);

	count_as_isolated(isolate && !error);
	return error;
}

static void __exit walker_exit(void)
{
	count_as_isolated(-isolate);
	if (mirror)
		mmu_interval_notifier_remove(&copier);
	else
		mmu_notifier_unregister(&walker, walker.mm);
}

module_init(walker_init);
module_exit(walker_exit);

MODULE_DESCRIPTION("A stand-in for a device that uses page tables");
MODULE_LICENSE("GPL");
