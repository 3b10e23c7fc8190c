// SPDX-License-Identifier: GPL-2.0
/*
 * Load and unload, and the table of features. docs/design.md has a map of the source.
 *
 * Loading attaches no hook. It only finds out which features can work on this kernel.
 */
#include "base/latr.h"

#include <linux/module.h>

#include "control/control.h"
#include "control/off_switch.h"
#include "core/core.h"

#define FEATURES(X) \
	X(munmap) X(dontneed) X(numa) X(reclaim) X(migrate) X(recycle) X(writeback) X(zeropage) \
	X(protnone)

#define DECLARE(name)	LATR_FEATURE(name);
#define ADDRESS(name)	&latr_##name##_feature,

FEATURES(DECLARE)

static struct latr_feature *const features[] = { FEATURES(ADDRESS) NULL };

static bool allow_untested;
module_param(allow_untested, bool, 0444);
MODULE_PARM_DESC(allow_untested, "Allow a kernel series that latr's tests have not run on");

/* An unsupported kernel does not fail the load, so that latrctl can say why. No memory does. */
static int check_support(void)
{
	static struct latr_symbol *const *const own_tables[] = { latr_off_switch_symbols, NULL };
	int error = latr_off_switch_check() ?: latr_platform_check(allow_untested);

	if (!error) {
		latr_symbols_want(own_tables);
		latr_parts_want_symbols();
		error = latr_symbols_find() ?: latr_parts_bind_core() ?: latr_symbols_bind(own_tables) ?:
			latr_off_switch_check();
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
	int error = latr_parts_init(&latr_core_part, features) ?: check_support();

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
