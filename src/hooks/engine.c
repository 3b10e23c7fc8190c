// SPDX-License-Identifier: GPL-2.0
/*
 * Give subscribers their slots, and attach and detach their hooks. Deciding when that is safe is
 * core/part.c's job.
 *
 * ftrace waits for a grace period each time that an ftrace_ops is removed. So the hooks of one part
 * share one. A hook uses its own only if it is hot, or if its event has several subscribers. Then it
 * stays attached for as long as any of those is active.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/rcupdate.h>
#include <linux/rcupdate_trace.h>
#include <linux/sysfs.h>
#include <linux/task_work.h>
#include <linux/tracepoint.h>

#include "hooks/hook.h"

#define SITE_BITS 8

DEFINE_PER_CPU(long, latr_wrapper_calls);
DEFINE_PER_CPU(long, latr_lingering_calls);

/* Neither changes once the module has loaded. The second is an open hash table. */
LIST_HEAD(latr_all_hooks);
static struct latr_hook *by_site[1 << SITE_BITS];

static bool ever_hooked, ever_traced;

LATR_DATA(ftrace_enabled);
LATR_DATA(__tracepoint_sched_switch);
LATR_IMPORT(ftrace_location, unsigned long, unsigned long);
LATR_IMPORT(task_work_add, int, struct task_struct *, struct callback_head *, enum task_work_notify_mode);

static struct latr_symbol *const engine_symbols[] = {
	&latr_symbol(ftrace_enabled),
	&latr_symbol(__tracepoint_sched_switch),
	&latr_symbol(ftrace_location),
	&latr_symbol(task_work_add),
	NULL
};

static struct latr_hooks own_needs = {
	.imports = (struct latr_symbol *const *const[]){ engine_symbols, latr_escort_symbols, NULL }
};

#define for_each_subscriber(subscriber, set) \
	for (struct latr_subscriber *const *__table = (set)->subscribers; __table && *__table; __table++) \
		for (subscriber = *__table; subscriber->event; subscriber++)

#define for_each_import(symbol, set) \
	for (struct latr_symbol *const *const *__table = (set)->imports; __table && *__table; __table++) \
		latr_for_each_symbol(symbol, *__table)

#define for_each_hook(hook, event) \
	for (struct latr_hook *const *__hook = (event)->hooks; (hook = *__hook); __hook++) \
		if (!hook->needless)

static bool picks_every_call(const void *call)
{
	return true;
}

static int give_slot(struct latr_subscriber *subscriber)
{
	struct latr_event *event = subscriber->event;
	unsigned int slot = subscriber->last ? event->nr_slots - 1 : ffz(event->taken);

	if (WARN_ON(slot >= event->nr_slots || __test_and_set_bit(slot, &event->taken)))
		return -E2BIG;
	subscriber->slot = slot;
	latr_site_point(event->slots[slot].filter, (unsigned long)(subscriber->filter ?: picks_every_call));
	if (subscriber->handler)
		latr_site_point(event->slots[slot].handler, (unsigned long)subscriber->handler);
	return 0;
}

/* Subscribers get their slots in the order of these calls. */
int latr_hooks_want(struct latr_hooks *hooks)
{
	struct latr_subscriber *subscriber;
	struct latr_symbol *symbol;
	struct latr_hook *hook;
	int error = 0;

	for_each_import(symbol, hooks)
		latr_symbol_want(symbol);
	for_each_subscriber(subscriber, hooks) {
		error = error ?: give_slot(subscriber);
		latr_for_each_symbol(symbol, subscriber->event->imports)
			latr_symbol_want(symbol);
		for_each_hook(hook, subscriber->event) {
			if (hook->event)
				continue;
			if (hook->choose)
				hook->symbol.name = hook->choose();
			hook->event = subscriber->event;
			list_add(&hook->node, &latr_all_hooks);
			latr_symbol_want(&hook->symbol);
		}
	}
	return error;
}

int latr_hooks_find(void)
{
	latr_btf_want();
	return latr_hooks_want(&own_needs) ?: latr_symbols_find() ?: latr_btf_describe_all() ?:
	       latr_hooks_bind(&own_needs);
}

/* The place of the hook at @site, or else the empty one where it belongs. */
static __always_inline struct latr_hook **place_for(unsigned long site)
{
	unsigned int index = hash_32(site, SITE_BITS);

	while (by_site[index] && by_site[index]->site != site)
		index = (index + 1) % ARRAY_SIZE(by_site);
	return &by_site[index];
}

struct latr_hook *notrace latr_hook_at(unsigned long site)
{
	return *place_for(site);
}

static int bind_hook(struct latr_hook *hook)
{
	const char *flaw = latr_symbol_flaw(&hook->symbol);

	if (hook->site)
		return 0;
	if (!flaw) {
		hook->site = latr_call(ftrace_location)(hook->symbol.address);
		flaw = hook->site ? NULL : "cannot be traced";
	}
	if (!flaw) {
		/* The original is entered behind the call site that has led to our wrapper. */
		latr_site_point(hook->symbol.call, hook->site + MCOUNT_INSN_SIZE);
		latr_site_point(hook->body, hook->site + MCOUNT_INSN_SIZE);
		*place_for(hook->site) = hook;
	}
	return latr_symbol_conclude(&hook->symbol, flaw);
}

/* Fails if the kernel lacks something that the set needs, or has it in another form. */
int latr_hooks_bind(struct latr_hooks *hooks)
{
	struct latr_subscriber *subscriber;
	struct latr_symbol *symbol;
	struct latr_hook *hook;
	int error = 0;

	for_each_subscriber(subscriber, hooks) {
		for_each_hook(hook, subscriber->event)
			error = error ?: latr_btf_check(&hook->symbol) ?: bind_hook(hook);
		latr_for_each_symbol(symbol, subscriber->event->imports)
			error = error ?: latr_btf_check(symbol) ?: latr_symbol_bind(symbol);
	}
	for_each_import(symbol, hooks)
		error = error ?: latr_btf_check(symbol) ?: latr_symbol_bind(symbol);
	return error;
}

/* The functions that latr would hook, one to a line, for `latrctl doctor`. */
int latr_hooks_show(char *page)
{
	struct latr_hook *hook;
	int length = 0;

	list_for_each_entry(hook, &latr_all_hooks, node)
		if ((!hook->symbol.optional || hook->symbol.usable) && !latr_symbol_has_stand_in(&hook->symbol))
			length += sysfs_emit_at(page, length, "%s\n", hook->symbol.name);
	return length;
}

static bool is_used(const struct latr_hook *hook)
{
	return hook->symbol.usable && !latr_symbol_has_stand_in(&hook->symbol);
}

static bool shares_ops(const struct latr_hook *hook)
{
	return !hook->hot && hweight_long(hook->event->taken) == 1;
}

void notrace latr_hook_redirect_traced(struct ftrace_regs *regs, void *target)
{
	if (!READ_ONCE(ever_traced))
		WRITE_ONCE(ever_traced, true);
	latr_set_ip(regs, (unsigned long)target);
}

static void notrace dispatch(unsigned long ip, unsigned long parent, struct ftrace_ops *ops,
			     struct ftrace_regs *regs)
{
	struct latr_hook *hook = *place_for(ip);

	if (!hook)
		return;
	if (unlikely(READ_ONCE(hook->event->witness) == current) && in_task() && !hook->unwatched)
		WRITE_ONCE(hook->event->witness, NULL);
	hook->ops.func(ip, parent, ops, regs);
}

/* Begin to watch whether the caller raises @event. One that has no hook on this kernel counts as seen. */
void latr_event_watch(struct latr_event *event)
{
	struct latr_hook *hook;

	for_each_hook(hook, event)
		if (is_used(hook) && !WARN_ON(!shares_ops(hook)))
			WRITE_ONCE(event->witness, current);
}

/* This ends the watch. */
bool latr_event_was_seen(struct latr_event *event)
{
	return !xchg(&event->witness, NULL);
}

static bool is_attached(const struct ftrace_ops *ops)
{
	return ops->flags & FTRACE_OPS_FL_ENABLED;
}

/* With no memory for an empty filter, the old one stays. That has no other site, and goes with the module. */
void latr_hook_detach_ops(struct ftrace_ops *ops)
{
	if (is_attached(ops))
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

static int attach_alone(struct latr_hook *hook)
{
	return ftrace_set_filter_ip(&hook->ops, hook->site, 0, 0) ?: register_patiently(&hook->ops);
}

/* Say why ftrace has refused @function, and return @error. */
int latr_hook_explain(const char *function, int error)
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
	struct latr_subscriber *subscriber;
	struct latr_hook *hook;

	for_each_subscriber(subscriber, hooks) {
		for_each_hook(hook, subscriber->event) {
			int own_error;

			if (!is_used(hook) || !shares_ops(hook))
				continue;
			own_error = attach_alone(hook);
			latr_hook_detach_ops(&hook->ops);
			if (own_error)
				return latr_hook_explain(hook->symbol.name, own_error);
		}
	}
	return latr_hook_explain("the kernel", error);
}

static int attach_all(struct latr_hooks *hooks)
{
	struct latr_subscriber *subscriber;
	bool any_shared = false;
	struct latr_hook *hook;
	int error = 0;

	hooks->shared.func = dispatch;
	hooks->shared.flags |= HOOK_FLAGS;
	for_each_subscriber(subscriber, hooks) {
		latr_assert(!test_bit(subscriber->slot, &subscriber->event->active));
		set_bit(subscriber->slot, &subscriber->event->active);
		for_each_hook(hook, subscriber->event) {
			if (!is_used(hook) || is_attached(&hook->ops))
				continue;
			any_shared |= shares_ops(hook);
			error = shares_ops(hook) ? ftrace_set_filter_ip(&hooks->shared, hook->site, 0, 0) :
						   attach_alone(hook);
			if (error)
				return latr_hook_explain(hook->symbol.name, error);
		}
	}
	/* An empty filter would match every function. */
	error = any_shared ? register_patiently(&hooks->shared) : 0;
	return error ? explain_shared(hooks, error) : 0;
}

/* Make every subscriber of the set active, or none. */
int latr_hooks_attach(struct latr_hooks *hooks)
{
	int error = attach_all(hooks);

	if (error)
		latr_hooks_detach(hooks);
	return error;
}

/* On return no observer or filter of the set is running, but a handler may be. */
void latr_hooks_detach(struct latr_hooks *hooks)
{
	struct latr_subscriber *subscriber;
	bool must_wait = false;
	struct latr_hook *hook;

	for_each_subscriber(subscriber, hooks)
		must_wait |= test_and_clear_bit(subscriber->slot, &subscriber->event->active);
	for_each_subscriber(subscriber, hooks) {
		for_each_hook(hook, subscriber->event) {
			if (subscriber->event->active)
				continue;
			must_wait &= !is_attached(&hook->ops);
			latr_hook_detach_ops(&hook->ops);
		}
	}
	must_wait &= !is_attached(&hooks->shared);
	latr_hook_detach_ops(&hooks->shared);
	/* Where it has removed an ftrace_ops, ftrace has waited like this already. */
	if (must_wait)
		synchronize_rcu_tasks();
}

/*
 * With the hooks detached, wait until each call has reached the function that counts it. For one
 * that is merely preempted on its way, ftrace has waited. A traced one may also be asleep in a BPF
 * program. These are the grace periods after which BPF frees its own code.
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

/* At unload. Some kernels leave the freed filter in the ftrace_ops, so that must not be used again. */
void latr_hooks_forget(struct latr_hooks *hooks)
{
	ftrace_free_filter(&hooks->shared);
}

/* Wait for the calls that linger, too. None can begin once the escort has gone. */
void latr_hooks_exit(void)
{
	struct latr_hook *hook;

	latr_escort_exit();
	list_for_each_entry(hook, &latr_all_hooks, node)
		ftrace_free_filter(&hook->ops);
	if (!ever_hooked)
		return;
	wait_for_traced_calls();
	wait_until_none(&latr_lingering_calls);
	synchronize_rcu_tasks();
}

static void run_errand(struct callback_head *work)
{
	struct latr_errand *errand = container_of(work, struct latr_errand, work);

	clear_bit_unlock(0, &errand->pending);
	errand->run(errand);
	this_cpu_dec(latr_lingering_calls);
}

/* For a handler: have its task run @errand before it returns to user space, unless another task will. */
void latr_errand_give(struct latr_errand *errand)
{
	if (test_and_set_bit_lock(0, &errand->pending))
		return;
	this_cpu_inc(latr_lingering_calls);
	init_task_work(&errand->work, run_errand);
	/* A kernel thread never gets there. */
	if ((current->flags & PF_KTHREAD) || latr_call(task_work_add)(current, &errand->work, TWA_RESUME))
		run_errand(&errand->work);
}

static struct tracepoint *switch_tracepoint(void)
{
	return (struct tracepoint *)latr_symbol(__tracepoint_sched_switch).address;
}

int latr_switches_watch(latr_switch_probe *probe)
{
	int error = tracepoint_probe_register(switch_tracepoint(), probe, NULL);

	return error ? latr_fail(error, "cannot attach to sched_switch (error %d)", error) : 0;
}

void latr_switches_unwatch(latr_switch_probe *probe)
{
	tracepoint_probe_unregister(switch_tracepoint(), probe, NULL);
	tracepoint_synchronize_unregister();
}
