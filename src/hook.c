// SPDX-License-Identifier: GPL-2.0
/* Attach and detach hooks. Deciding when that is safe is latr_main.c's job. */
#include "latr.h"

#include <linux/delay.h>
#include <linux/rcupdate.h>

#include "hook.h"

/* Calls that are inside a wrapper. Only the sum over all CPUs has meaning. */
DEFINE_PER_CPU(long, latr_wrapper_calls);

LATR_DATA(ftrace_enabled);

struct latr_symbol *const latr_hook_symbols[] = { &latr_symbol(ftrace_enabled), NULL };

static int attach(struct latr_symbol *hook)
{
	int error = ftrace_set_filter_ip(hook->ops, hook->address, 0, 0);

	if (!error) {
		error = register_ftrace_function(hook->ops);
		if (!error)
			return 0;
		ftrace_set_filter_ip(hook->ops, hook->address, 1, 0);
	}
	if (!READ_ONCE(*(int *)latr_symbol(ftrace_enabled).address))
		return latr_fail(error, "ftrace is switched off; run `sysctl kernel.ftrace_enabled=1`");
	if (error == -EBUSY)
		return latr_fail(error,
				 "a livepatch or another tool has replaced %s; remove it, then enable latr",
				 hook->name);
	return latr_fail(error, "ftrace cannot hook %s (error %d); see dmesg", hook->name, error);
}

/* Attach every hook in @tables, or none. */
int latr_hooks_attach(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		int error = symbol->ops ? attach(symbol) : 0;

		if (error) {
			latr_hooks_detach(tables);
			return error;
		}
	}
	return 0;
}

/* On return no observer or filter of @tables is running, but a wrapper may be. */
void latr_hooks_detach(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		if (!symbol->ops || !(symbol->ops->flags & FTRACE_OPS_FL_ENABLED))
			continue;
		WARN_ON(unregister_ftrace_function(symbol->ops));
		ftrace_set_filter_ip(symbol->ops, symbol->address, 1, 0);
	}
}

static long wrapper_calls(void)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(latr_wrapper_calls, cpu));
	return sum;
}

/*
 * With every hook detached, wait until no task is left in a wrapper. The
 * counts can now only fall, so a sum of zero is true. RCU Tasks alone would
 * miss a task asleep in a wrapper; it covers the steps after the count drops.
 */
void latr_hooks_wait(void)
{
	while (wrapper_calls())
		msleep(20);
	synchronize_rcu_tasks();
}
