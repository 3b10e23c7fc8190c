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
#endif

/* @unmap must call munmap() for the range, which is mapped. Returns whether the layout fits. */
bool latr_unmap_layout_check(bool (*unmap)(unsigned long start, unsigned long length),
			     unsigned long start, unsigned long length)
{
#ifdef LATR_PRIVATE_UNMAP_DESC
	static struct watch watch;

	/* A probe takes long to remove, and the kernel cannot change. */
	if (watch.matched)
		return true;
	watch = (struct watch){
		{ .symbol_name = "unmap_vmas", .pre_handler = compare }, current, start, start + length
	};
	if (register_kprobe(&watch.probe))
		return false;
	unmap(start, length);
	unregister_kprobe(&watch.probe);
	return watch.matched;
#else
	return true;
#endif
}
