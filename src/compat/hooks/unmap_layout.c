// SPDX-License-Identifier: GPL-2.0
/*
 * Check our copy of struct unmap_desc against a munmap() whose arguments we know.
 *
 * The hook on unmap_vmas() follows pointers in that structure, so a wrong layout
 * would crash it. This check runs before that hook is attached. It watches through
 * a kprobe, and reads in a way that cannot fault.
 */
#include "base/latr.h"

#include <linux/kprobes.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "compat/hooks/unmap.h"

#ifdef LATR_PRIVATE_UNMAP_DESC
struct watch {
	struct kprobe probe;
	struct task_struct *task;
	unsigned long start, end;
	bool matched;
};

static int compare(struct kprobe *probe, struct pt_regs *regs)
{
	struct watch *watch = container_of(probe, struct watch, probe);
	const struct unmap_desc *desc = (void *)regs_get_kernel_argument(regs, 1);
	struct maple_tree *tree;
	unsigned long first;

	if (current == watch->task)
		watch->matched = !get_kernel_nofault(tree, &desc->mas->tree) &&
				 !get_kernel_nofault(first, &desc->first->vm_start) &&
				 object_is_on_stack(tree) && first == watch->start &&
				 desc->vma_start == watch->start && desc->vma_end == watch->end;
	return 0;
}

static struct watch watch;

/* Begin to watch the caller's munmap() of this range. */
void latr_unmap_layout_watch(unsigned long start, unsigned long length)
{
	/* A probe takes long to remove, and the kernel cannot change. */
	if (watch.matched)
		return;
	watch = (struct watch){
		{ .symbol_name = "unmap_vmas", .pre_handler = compare }, current, start, start + length
	};
	if (register_kprobe(&watch.probe))
		watch.task = NULL;
}

/* After that call. */
bool latr_unmap_layout_fits(void)
{
	if (watch.task)
		unregister_kprobe(&watch.probe);
	watch.task = NULL;
	return watch.matched;
}
#endif
