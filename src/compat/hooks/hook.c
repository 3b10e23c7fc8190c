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
#include <linux/rcupdate_trace.h>

#include "compat/hooks/hook.h"

/* Calls that are inside a wrapper. Only the sum over all CPUs has meaning. */
DEFINE_PER_CPU(long, latr_wrapper_calls);
DEFINE_PER_CPU(long, latr_lingering_calls);
static bool ever_hooked, ever_traced;

LATR_DATA(ftrace_enabled);
LATR_DATA(ftrace_lock);
LATR_DATA(ftrace_ops_list);
LATR_DATA(ftrace_list_end);
LATR_DATA_IF(direct_mutex, IS_ENABLED(CONFIG_X86_KERNEL_IBT));
LATR_IMPORT(ftrace_ops_test, int, struct ftrace_ops *, unsigned long, void *);

struct latr_symbol *const latr_hook_symbols[] = {
	&latr_symbol(ftrace_enabled),
	&latr_symbol(ftrace_lock),
	&latr_symbol(ftrace_ops_list),
	&latr_symbol(ftrace_list_end),
	&latr_symbol(direct_mutex),
	&latr_symbol(ftrace_ops_test),
	NULL
};

/* Send a traced call to @target, which counts it. Until then only grace periods cover it. */
void notrace latr_redirect_traced(struct ftrace_regs *regs, void *target)
{
	if (!READ_ONCE(ever_traced))
		WRITE_ONCE(ever_traced, true);
	latr_set_ip(regs, (unsigned long)target);
}

long notrace latr_count_and_call(LATR_WORD_PARAMS, void *wrapper)
{
	long (*call)(LATR_WORD_PARAMS) = wrapper;

	this_cpu_inc(latr_wrapper_calls);
	return call(LATR_WORD_ARGS);
}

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

/* -EAGAIN says that a BPF program is coming or going on one of the functions. ftrace has slept. */
static int register_patiently(struct ftrace_ops *ops)
{
	int error;

	do
		error = register_ftrace_function(ops);
	while (error == -EAGAIN);
	return error;
}

/* Attach @ops to the functions of @nr @hooks. */
static int attach(struct ftrace_ops *ops, struct latr_symbol *const *hooks, unsigned int nr)
{
	unsigned int i;
	int error = 0;

	for (i = 0; i < nr && !error; i++)
		error = ftrace_set_filter_ip(ops, hooks[i]->address, 0, 0);
	/* An empty filter would match every function. */
	return error || !nr ? error : register_patiently(ops);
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

/*
 * The escort.
 *
 * BPF changes to the indirect call that hook.h describes before ftrace attaches our hook, and
 * changes back only after the hook has gone. No hook sends a call to its landing in between. So
 * under IBT one more ftrace_ops does, on every function that we may hook, for as long as hooks
 * come or go. It is not marked IPMODIFY, so BPF does not change for it. It must not stay,
 * because ftrace is much slower to enter a function that has two.
 */

#define for_each_usable_hook(hook) \
	list_for_each_entry(hook, &latr_wanted_symbols, node) \
		if ((hook)->ops && (hook)->usable)

static void notrace escort_call(unsigned long ip, unsigned long parent, struct ftrace_ops *ops,
				struct ftrace_regs *regs)
{
	struct latr_symbol *hook;

	/* A hook or a livepatch that has run before us keeps its choice. One after us overrides ours. */
	if (!latr_is_traced(regs) || arch_ftrace_get_regs(regs)->ip != ip + MCOUNT_INSN_SIZE)
		return;
	for_each_usable_hook(hook)
		if (hook->address == ip)
			return latr_redirect_traced(regs, hook->landing);
}

static struct ftrace_ops escort = { .func = escort_call, .flags = FTRACE_OPS_FL_PERMANENT };

/* The escort keeps its filter until the module goes, so that switching off needs no memory. */
static int aim_escort(void)
{
	struct latr_symbol *hook;
	static bool aimed;
	int error = 0;

	for_each_usable_hook(hook)
		if (!aimed && !error)
			error = ftrace_set_filter_ip(&escort, hook->address, 0, 0);
	aimed = !error;
	return error;
}

/* Hooks may be attached and detached only between this and latr_escort_end(). */
int latr_escort_begin(void)
{
	int error;

	if (!latr_has_ibt() || !latr_guard(ESCORT))
		return 0;
	error = aim_escort() ?: register_ftrace_function(&escort);
	if (error)
		return explain("the kernel", error);
	/* A CPU that began to walk ftrace's list without the escort must have left it. */
	synchronize_rcu();
	return 0;
}

/* The ftrace_ops with @flag on the function at @address, if any. The caller holds direct_mutex. */
static struct ftrace_ops *ops_with(unsigned long flag, unsigned long address)
{
	struct ftrace_ops *ops, *end = (void *)latr_symbol(ftrace_list_end).address;
	struct mutex *lock = (void *)latr_symbol(ftrace_lock).address;

	mutex_lock(lock);
	ops = *(struct ftrace_ops **)latr_symbol(ftrace_ops_list).address;
	/* Of the last argument, the registers, it only asks whether there are any. */
	while (ops != end && !((ops->flags & flag) && latr_call(ftrace_ops_test)(ops, address, ops)))
		ops = rcu_dereference_protected(ops->next, lockdep_is_held(lock));
	mutex_unlock(lock);
	return ops == end ? NULL : ops;
}

/*
 * Have BPF change back, unless the function still has a hook or a livepatch. ftrace asks for that
 * too, but not after a failed attach, and it gives up if BPF is busy. The indirect call would
 * then outlive the escort.
 */
static int end_indirect_call(unsigned long address)
{
	struct mutex *lock = (void *)latr_symbol(direct_mutex).address;
	struct ftrace_ops *bpf;
	int error = 0;

	mutex_lock(lock);
	bpf = ops_with(FTRACE_OPS_FL_DIRECT, address);
	if (bpf && bpf->ops_func && !ops_with(FTRACE_OPS_FL_IPMODIFY, address))
		error = latr_tell_ops(bpf, address, FTRACE_OPS_CMD_DISABLE_SHARE_IPMODIFY_PEER);
	mutex_unlock(lock);
	return error;
}

void latr_escort_end(void)
{
	struct latr_symbol *hook;
	int error;

	if (!(escort.flags & FTRACE_OPS_FL_ENABLED))
		return;
	for_each_usable_hook(hook)
		while (latr_guard(CHANGE_BACK) &&
		       ((error = end_indirect_call(hook->address)) == -EAGAIN || error == -ENOMEM))
			msleep(20);
	/* A CPU that has read the address of BPF's old code must still meet the escort. */
	synchronize_rcu();
	WARN_ON(unregister_ftrace_function(&escort));
}

/*
 * With the hooks detached, wait until each traced call has reached the function that counts it.
 * It may be preempted on its way, or asleep in a BPF program. These are the grace periods
 * after which BPF frees its own code.
 */
static void wait_for_traced_calls(void)
{
	if (!READ_ONCE(ever_traced))
		return;
#ifdef CONFIG_TASKS_TRACE_RCU
	synchronize_rcu_tasks_trace();
#endif
	synchronize_rcu_tasks();
}

static long sum_of(long __percpu *calls)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(calls, cpu));
	return sum;
}

static void wait_until_none(long __percpu *calls)
{
	unsigned int naps;

	for (naps = 0; sum_of(calls); naps++) {
		if (naps == 500)
			pr_notice("waiting for %ld calls to leave a hooked function; /proc/PID/stack shows whose\n",
				  sum_of(calls));
		msleep(20);
	}
}

/*
 * With every hook detached, wait until no task is left in a wrapper. The
 * counts can now only fall, so a sum of zero is true. RCU Tasks alone would
 * miss a task asleep in a wrapper; it covers the steps after the count drops.
 */
void latr_hooks_wait(void)
{
	might_sleep();
	wait_for_traced_calls();
	wait_until_none(&latr_wrapper_calls);
	synchronize_rcu_tasks();
	ever_hooked = true;
}

/* The same for the calls that linger. None can begin once the escort has gone too. */
void latr_hooks_exit(void)
{
	detach(&escort);
	if (!ever_hooked)
		return;
	wait_for_traced_calls();
	wait_until_none(&latr_lingering_calls);
	synchronize_rcu_tasks();
}
