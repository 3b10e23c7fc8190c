// SPDX-License-Identifier: GPL-2.0
/*
 * Attach and detach hooks. Deciding when that is safe is core/part.c's job.
 *
 * ftrace waits for a grace period each time that an ftrace_ops is removed. So
 * only a hot hook uses its own, and the others of a set share one.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/rcupdate.h>

#include "compat/hooks/hook.h"

/* Calls that are inside a wrapper. Only the sum over all CPUs has meaning. */
DEFINE_PER_CPU(long, latr_wrapper_calls);
DEFINE_PER_CPU(long, latr_lingering_calls);
static bool ever_hooked;

LATR_DATA(ftrace_enabled);

struct latr_symbol *const latr_hook_symbols[] = { &latr_symbol(ftrace_enabled), NULL };

/* The slot of the hook at @address, or else the empty one where it belongs. */
static __always_inline struct latr_symbol **slot_for(struct latr_hooks *hooks, unsigned long address)
{
	unsigned int slot = hash_32(address, ilog2(ARRAY_SIZE(hooks->by_address)));

	while (hooks->by_address[slot] && hooks->by_address[slot]->address != address)
		slot = (slot + 1) % ARRAY_SIZE(hooks->by_address);
	return &hooks->by_address[slot];
}

static void notrace latr_dispatch(unsigned long ip, unsigned long parent, struct ftrace_ops *ops,
				  struct ftrace_regs *regs)
{
	struct latr_symbol *hook = *slot_for(container_of(ops, struct latr_hooks, shared), ip);

	if (hook)
		READ_ONCE(hook->handler)(ip, parent, ops, regs);
}

static void notrace witness_then_handle(unsigned long ip, unsigned long parent,
					struct ftrace_ops *ops, struct ftrace_regs *regs)
{
	struct latr_symbol *hook = *slot_for(container_of(ops, struct latr_hooks, shared), ip);

	if (in_task() && READ_ONCE(hook->witness) == current)
		WRITE_ONCE(hook->witness, NULL);
	hook->ops->func(ip, parent, ops, regs);
}

/*
 * For the self-test: begin to watch whether the caller enters the hook @id, which must not be
 * hot. Returns NULL if this kernel has no use for that hook.
 */
struct latr_symbol *latr_hook_watch(const struct latr_hooks *hooks, const char *id)
{
	struct latr_symbol *hook;

	latr_for_each_symbol(hook, hooks->tables) {
		if (!hook->ops || strcmp(hook->id, id))
			continue;
		if (!hook->usable)
			return NULL;
		WRITE_ONCE(hook->witness, current);
		WRITE_ONCE(hook->handler, witness_then_handle);
		return hook;
	}
	WARN(1, "no hook %s", id);
	return NULL;
}

/* This ends the watch. */
bool latr_hook_was_entered(struct latr_symbol *hook)
{
	WRITE_ONCE(hook->handler, hook->ops->func);
	return !xchg(&hook->witness, NULL);
}

static void detach(struct ftrace_ops *ops)
{
	if (ops->flags & FTRACE_OPS_FL_ENABLED)
		WARN_ON(unregister_ftrace_function(ops));
	ftrace_set_filter(ops, NULL, 0, 1);
}

/* Attach @ops to the functions of @nr @hooks. */
static int attach(struct ftrace_ops *ops, struct latr_symbol *const *hooks, unsigned int nr)
{
	unsigned int i;
	int error = 0;

	for (i = 0; i < nr && !error; i++)
		error = ftrace_set_filter_ip(ops, hooks[i]->address, 0, 0);
	/* An empty filter would match every function. */
	return error || !nr ? error : register_ftrace_function(ops);
}

static int explain(const char *function, int error)
{
	if (!READ_ONCE(*(int *)latr_symbol(ftrace_enabled).address))
		return latr_fail(error, "ftrace is switched off; run `sysctl kernel.ftrace_enabled=1`");
	if (error == -EBUSY)
		return latr_fail(error,
				 "a livepatch or another tool has replaced %s; remove it, then enable latr",
				 function);
	return latr_fail(error, "ftrace cannot hook %s (error %d); see dmesg", function, error);
}

/* ftrace does not say which of the shared functions it refused. Try each alone. */
static int explain_shared(struct latr_hooks *hooks, int error)
{
	struct latr_symbol **hook;

	for (hook = hooks->sharers; *hook; hook++) {
		int own_error = attach((*hook)->ops, hook, 1);

		detach((*hook)->ops);
		if (own_error)
			return explain((*hook)->name, own_error);
	}
	return explain("the kernel", error);
}

static int attach_all(struct latr_hooks *hooks)
{
	struct latr_symbol *symbol;
	unsigned int nr = 0;
	int error;

	latr_for_each_symbol(symbol, hooks->tables) {
		if (!symbol->ops || !symbol->usable || (symbol->unless && symbol->unless->usable))
			continue;
		if (!symbol->hot && nr < ARRAY_SIZE(hooks->sharers) - 1) {
			hooks->sharers[nr++] = symbol;
			symbol->handler = symbol->ops->func;
			*slot_for(hooks, symbol->address) = symbol;
			continue;
		}
		error = attach(symbol->ops, &symbol, 1);
		if (error)
			return explain(symbol->name, error);
	}
	hooks->shared.func = latr_dispatch;
	hooks->shared.flags |= LATR_FTRACE_FLAGS;
	error = attach(&hooks->shared, hooks->sharers, nr);
	return error ? explain_shared(hooks, error) : 0;
}

/* Attach every hook of the set, or none. */
int latr_hooks_attach(struct latr_hooks *hooks)
{
	int error = attach_all(hooks);

	if (error)
		latr_hooks_detach(hooks);
	return error;
}

/* On return no observer or filter of the set is running, but a wrapper may be. */
void latr_hooks_detach(struct latr_hooks *hooks)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, hooks->tables)
		if (symbol->ops)
			detach(symbol->ops);
	detach(&hooks->shared);
}

static long sum_of(long __percpu *calls)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(calls, cpu));
	return sum;
}

/*
 * With every hook detached, wait until no task is left in a wrapper. The
 * counts can now only fall, so a sum of zero is true. RCU Tasks alone would
 * miss a task asleep in a wrapper; it covers the steps after the count drops.
 */
void latr_hooks_wait(void)
{
	might_sleep();
	while (sum_of(&latr_wrapper_calls))
		msleep(20);
	synchronize_rcu_tasks();
	ever_hooked = true;
}

/* The same for the calls that linger. None can begin after latr_hooks_wait(). */
void latr_hooks_exit(void)
{
	if (!ever_hooked)
		return;
	while (sum_of(&latr_lingering_calls))
		msleep(20);
	synchronize_rcu_tasks();
}
