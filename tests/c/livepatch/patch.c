// SPDX-License-Identifier: GPL-2.0
/* A livepatch for latr to clash with. It stands for a function that the tests leave idle. */
#include <linux/livepatch.h>
#include <linux/module.h>

static char *function;
module_param(function, charp, 0);
MODULE_PARM_DESC(function, "The function to replace");

static long refuse(void)
{
	return -EPERM;
}

static struct klp_func functions[] = { { .new_func = refuse }, {} };
static struct klp_object objects[] = { { .funcs = functions }, {} };
static struct klp_patch patch = { .mod = THIS_MODULE, .objs = objects };

static int __init patch_init(void)
{
	functions[0].old_name = function;
	return klp_enable_patch(&patch);
}

module_init(patch_init);

MODULE_DESCRIPTION("A livepatch for latr's tests");
MODULE_INFO(livepatch, "Y");
MODULE_LICENSE("GPL");
