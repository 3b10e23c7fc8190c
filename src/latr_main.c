// SPDX-License-Identifier: GPL-2.0
/*
 * Load and unload, and the table of features. docs/design.md has a map of the source.
 *
 * Loading attaches no hook. It only finds out which features can work on this kernel.
 */
#include "base/latr.h"

#include <linux/module.h>
#include <linux/slab.h>

#include "compat/compat.h"
#include "control/control.h"
#include "core/part.h"

#define FEATURES(X) \
	X(munmap) X(dontneed) X(numa) X(reclaim) X(migrate) X(recycle) X(writeback) X(zeropage) \
	X(protnone) X(refill) X(prefault)

#define DECLARE(name)	LATR_FEATURE(name);
#define ADDRESS(name)	&latr_##name##_feature,

FEATURES(DECLARE)

static struct latr_feature *const features[] = { FEATURES(ADDRESS) NULL };

static bool allow_untested;
module_param(allow_untested, bool, 0444);
MODULE_PARM_DESC(allow_untested, "Allow a kernel series that latr's tests have not run on");

/*
 * The off switch, latr.off=1, makes the module refuse every request to enable it. It lets an
 * operator boot a machine whose configuration would switch latr on.
 *
 * modprobe passes the parameter on from the kernel's command line. insmod does not, so we read
 * that line too.
 */
static bool off;
module_param(off, bool, 0444);
MODULE_PARM_DESC(off, "Refuse every request to enable latr; also latr.off=1 at boot");

LATR_DATA(saved_command_line);

/* The last word counts, and a value that is not clearly "no" means off. */
static bool asks_for_off(char *arguments)
{
	bool asked = false;
	char *name, *value;

	for (arguments = skip_spaces(arguments); *arguments;) {
		arguments = next_arg(arguments, &name, &value);
		/* The rest is for init. */
		if (!value && !strcmp(name, "--"))
			break;
		if (!strcmp(name, "latr.off") && (!value || kstrtobool(value, &asked)))
			asked = true;
	}
	return asked;
}

/* Before the symbols are found, this knows only the module's parameter. */
static int check_off_switch(void)
{
	char **command_line = (char **)latr_symbol(saved_command_line).address;

	if (command_line && !off) {
		char *copy = kstrdup(*command_line, GFP_KERNEL);

		if (!copy)
			return -ENOMEM;
		off = asks_for_off(copy);
		kfree(copy);
	}
	if (!off)
		return 0;
	return latr_fail(-EPERM,
			 "latr.off=1 keeps latr off; remove it from the kernel's command line or the module's options");
}

/* An unsupported kernel does not fail the load, so that latrctl can say why. No memory does. */
static int check_support(void)
{
	int error = check_off_switch() ?: latr_platform_check(allow_untested);

	if (!error) {
		latr_symbol_want(&latr_symbol(saved_command_line));
		error = latr_parts_want_symbols() ?: latr_hooks_find() ?: latr_parts_bind_core() ?:
			latr_symbol_bind(&latr_symbol(saved_command_line)) ?: check_off_switch();
	}
	latr_parts_check_support(error);
	return error == -ENOMEM ? error : 0;
}

static void shut_down(void)
{
	latr_sysfs_exit();
	latr_hooks_exit();
	latr_parts_exit();
}

static int __init latr_init(void)
{
	int error = latr_parts_init(features) ?: check_support();

	if (error) {
		latr_parts_exit();
		return error;
	}
	error = latr_sysfs_init();
	if (error)
		shut_down();
	else
		latr_debugfs_init();
	return error;
}

static void __exit latr_exit(void)
{
	latr_debugfs_exit();
	shut_down();
}

module_init(latr_init);
module_exit(latr_exit);

MODULE_DESCRIPTION("Lazy TLB shootdowns");
MODULE_LICENSE("GPL");
MODULE_VERSION(LATR_VERSION);
