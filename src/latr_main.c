// SPDX-License-Identifier: GPL-2.0
/* Load and unload, the table of features, and the order of enable and disable. */
#include "base/latr.h"

#include <linux/module.h>

#include "compat/mm/anon.h"
#include "compat/tlb/tlb.h"
#include "core/drain/drain.h"
#include "core/epoch.h"
#include "compat/hooks/hook.h"
#include "core/mm_record.h"
#include "control/off_switch.h"
#include "park/parked_set.h"
#include "recycle/recycle_bin.h"
#include "zeroes/retained.h"
#include "core/selftest.h"
#include "core/state_ring.h"
#include "core/sweep_hook.h"

static bool allow_untested;
module_param(allow_untested, bool, 0444);
MODULE_PARM_DESC(allow_untested, "Allow a kernel series that latr's tests have not run on");

struct latr_feature *const latr_features[] = {
	&latr_munmap_feature,
	&latr_dontneed_feature,
	&latr_numa_feature,
	&latr_reclaim_feature,
	&latr_migrate_feature,
	&latr_recycle_feature,
	NULL
};

#define NR_FEATURES (ARRAY_SIZE(latr_features) - 1)

/* What every feature needs. It runs while any of them does. */
static struct latr_symbol *const *const core_tables[] = {
	latr_hook_symbols,
	latr_platform_symbols,
	latr_off_switch_symbols,
	latr_tlb_symbols,
	latr_sweep_symbols,
	latr_mm_symbols,
	latr_drain_symbols,
	latr_drain_file_symbols,
	latr_mapcount_symbols,
	latr_selftest_symbols,
	NULL
};

static struct latr_hooks core_hooks = { core_tables };
static bool core_running;

DEFINE_MUTEX(latr_control_lock);
char latr_error[LATR_MESSAGE_SIZE];

/* Record why a request failed, for sysfs and the kernel log, and return @error. */
int latr_fail(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(latr_error, sizeof(latr_error), format, args);
	va_end(args);
	if (error == -ENOMEM)
		strlcat(latr_error, "; free some memory and try again", sizeof(latr_error));
	pr_notice("%s\n", latr_error);
	return error;
}

static void detach_core(void)
{
	latr_hooks_detach(&core_hooks);
	latr_hooks_wait();
	latr_mm_destroy_all();
}

static int start_core(void)
{
	int error = latr_hooks_attach(&core_hooks);

	if (error)
		goto detach;
	error = latr_sweeps_start();
	if (error)
		goto detach;
	error = latr_drains_start();
	if (error)
		goto stop_sweeps;
	WRITE_ONCE(core_running, true);
	return 0;

stop_sweeps:
	latr_sweeps_stop();
detach:
	detach_core();
	return error;
}

static void stop_core(void)
{
	latr_drains_stop();
	latr_sweeps_stop();
	detach_core();
	WRITE_ONCE(core_running, false);
}

/* Whether @feature has a base, and no feature that is on has the same. */
static bool alone_on_base(const struct latr_feature *feature)
{
	unsigned int i;

	for (i = 0; i < NR_FEATURES; i++)
		if (latr_features[i]->on && latr_features[i]->base == feature->base)
			return false;
	return feature->base;
}

static void detach_feature(struct latr_feature *feature)
{
	WRITE_ONCE(feature->on, false);
	latr_hooks_detach(feature->hooks);
	if (alone_on_base(feature))
		latr_hooks_detach(feature->base);
}

static int start_feature(struct latr_feature *feature)
{
	int error = core_running ? 0 : start_core();

	if (!error && alone_on_base(feature))
		error = latr_hooks_attach(feature->base);
	if (error)
		return error;
	error = latr_hooks_attach(feature->hooks) ?: feature->start();
	if (error)
		detach_feature(feature);
	else
		WRITE_ONCE(feature->on, true);
	return error;
}

static void stop_feature(struct latr_feature *feature)
{
	feature->stop();
	detach_feature(feature);
}

unsigned long latr_running_features(void)
{
	unsigned long running = 0;
	unsigned int i;

	for (i = 0; i < NR_FEATURES; i++)
		if (latr_features[i]->on)
			running |= BIT(i);
	return running;
}

/* Run exactly the features whose bits are set in @wanted, or change nothing. */
int latr_run_features(unsigned long wanted)
{
	unsigned long before = latr_running_features();
	unsigned int i;
	int error = 0;

	lockdep_assert_held(&latr_control_lock);
	for (i = 0; i < NR_FEATURES && !error; i++)
		if (wanted & ~before & BIT(i))
			error = start_feature(latr_features[i]);
	if (error)
		wanted = before;

	for (i = 0; i < NR_FEATURES; i++)
		if (latr_features[i]->on && !(wanted & BIT(i)))
			stop_feature(latr_features[i]);
	if (core_running && !wanted)
		stop_core();
	return error;
}

bool latr_enabled(void)
{
	return READ_ONCE(core_running);
}

bool latr_features_shed(bool wait)
{
	bool found = false;
	unsigned int i;

	for (i = 0; i < NR_FEATURES; i++)
		if (latr_features[i]->shed)
			found |= latr_features[i]->shed(wait);
	return found;
}

static int check_feature(struct latr_feature *feature)
{
	const char *bypass = feature->bypass ? feature->bypass() : NULL;

	if (bypass)
		return latr_fail(-EOPNOTSUPP, "%s", bypass);
	return latr_symbols_bind(feature->hooks->tables) ?:
	       feature->base ? latr_symbols_bind(feature->base->tables) : 0;
}

/* An unsupported kernel does not fail the load, so that latrctl can say why. No memory does. */
static int check_support(void)
{
	int error = latr_off_switch_check() ?: latr_platform_check(allow_untested);
	unsigned int i;

	if (!error) {
		latr_symbols_want(core_tables);
		for (i = 0; i < NR_FEATURES; i++) {
			latr_symbols_want(latr_features[i]->hooks->tables);
			if (latr_features[i]->base)
				latr_symbols_want(latr_features[i]->base->tables);
		}
		error = latr_symbols_find() ?: latr_symbols_bind(core_tables) ?:
			latr_off_switch_check();
	}
	for (i = 0; i < NR_FEATURES; i++)
		if (error || check_feature(latr_features[i]))
			strscpy(latr_features[i]->refusal, latr_error, LATR_MESSAGE_SIZE);
	return error == -ENOMEM ? error : 0;
}

static void shut_down(void)
{
	latr_sysfs_exit();
	latr_hooks_exit();
	latr_rings_exit();
	latr_bins_exit();
	latr_parked_exit();
}

static int __init latr_init(void)
{
	int error = latr_bins_init() ?: latr_rings_init();

	if (error) {
		latr_bins_exit();
		return error;
	}
	latr_retained_init();
	latr_epochs_init();
	latr_reclaim_init();
	error = check_support() ?: latr_parked_init() ?: latr_sysfs_init();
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
