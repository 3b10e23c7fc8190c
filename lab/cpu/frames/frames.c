// SPDX-License-Identifier: GPL-2.0
/* A module for guests of the lab's CPU. It tells that CPU of each frame that is freed, or that latr keeps. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "calls.h"

static void call(unsigned int leaf, unsigned int ebx, unsigned int ecx)
{
	asm volatile("cpuid" : "+a" (leaf), "+b" (ebx), "+c" (ecx) : : "edx", "memory");
}

static void report_free(void *unused, struct page *page, unsigned int order)
{
	call(LEAF_FREED, page_to_pfn(page), order);
}

static int audit(const char *value, const struct kernel_param *parameter)
{
	call(LEAF_AUDIT, 0, 0);
	return 0;
}
module_param_call(audit, audit, NULL, NULL, 0200);
MODULE_PARM_DESC(audit, "Any write has the CPU report the dangling entries that it has now");

static void attach(struct tracepoint *tracepoint, void *error)
{
	if (!strcmp(tracepoint->name, "mm_page_free"))
		*(int *)error = tracepoint_probe_register(tracepoint, report_free, NULL);
}

static int follow_latr(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = ((struct tp_module *)data)->mod;
	unsigned int i;

	for (i = 0; i < module->num_tracepoints; i++) {
		struct tracepoint *tracepoint = tracepoint_ptr_deref(&module->tracepoints_ptrs[i]);

		if (strcmp(tracepoint->name, "latr_keep"))
			continue;
		if (state == MODULE_STATE_COMING)
			WARN_ON(tracepoint_probe_register(tracepoint, report_free, NULL));
		else
			WARN_ON(tracepoint_probe_unregister(tracepoint, report_free, NULL));
	}
	return NOTIFY_OK;
}

static struct notifier_block modules = { .notifier_call = follow_latr };

static int __init frames_init(void)
{
	int error = -ENOENT;

	for_each_kernel_tracepoint(attach, &error);
	return error ?: register_tracepoint_module_notifier(&modules);
}
module_init(frames_init);

MODULE_LICENSE("GPL");
MODULE_DESCRIPTION("Reports freed frames to the lab's CPU");
