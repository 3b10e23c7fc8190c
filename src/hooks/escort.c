// SPDX-License-Identifier: GPL-2.0
/*
 * The escort keeps traced calls safe under IBT while hooks come and go.
 *
 * BPF changes to the indirect call that hook.h describes before ftrace attaches our hook, and
 * changes back only after the hook has gone. No hook sends a call to its landing in between. So
 * under IBT one more ftrace_ops does, on every function that we may hook, for as long as hooks
 * come or go. It is not marked IPMODIFY, so BPF does not change for it. It must not stay,
 * because ftrace is much slower to enter a function that has two.
 */
#include "base/latr.h"

#include <linux/delay.h>

#include "hooks/hook.h"

#ifdef LATR_HAVE_OPS_FUNC_ADDRESS
#define tell_ops(ops, address, command)	(ops)->ops_func(ops, address, command)
#else
#define tell_ops(ops, address, command)	(ops)->ops_func(ops, command)
#endif

LATR_DATA(ftrace_lock);
LATR_DATA(ftrace_ops_list);
LATR_DATA(ftrace_list_end);
LATR_DATA_IF(direct_mutex, IS_ENABLED(CONFIG_X86_KERNEL_IBT));
LATR_IMPORT(ftrace_ops_test, int, struct ftrace_ops *, unsigned long, void *);

struct latr_symbol *const latr_escort_symbols[] = {
	&latr_symbol(ftrace_lock),
	&latr_symbol(ftrace_ops_list),
	&latr_symbol(ftrace_list_end),
	&latr_symbol(direct_mutex),
	&latr_symbol(ftrace_ops_test),
	NULL
};

#define for_each_usable_hook(hook) \
	list_for_each_entry(hook, &latr_all_hooks, node) \
		if ((hook)->symbol.usable)

static void notrace escort_call(unsigned long ip, unsigned long parent, struct ftrace_ops *ops,
				struct ftrace_regs *regs)
{
	struct latr_hook *hook = latr_hook_at(ip);

	/* A hook or a livepatch that has run before us keeps its choice. One after us overrides ours. */
	if (hook && latr_is_traced(regs) && arch_ftrace_get_regs(regs)->ip == ip + MCOUNT_INSN_SIZE)
		latr_hook_redirect_traced(regs, hook->landing);
}

static struct ftrace_ops escort = { .func = escort_call, .flags = FTRACE_OPS_FL_PERMANENT };

/* The escort keeps its filter until the module goes, so that switching off needs no memory. */
static int aim_escort(void)
{
	struct latr_hook *hook;
	static bool aimed;
	int error = 0;

	for_each_usable_hook(hook)
		if (!aimed && !error)
			error = ftrace_set_filter_ip(&escort, hook->site, 0, 0);
	aimed = !error;
	return error;
}

int latr_escort_begin(void)
{
	int error;

	if (!latr_has_ibt() || !latr_guard(ESCORT))
		return 0;
	error = aim_escort() ?: register_ftrace_function(&escort);
	if (error)
		return latr_hook_explain("the kernel", error);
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
		error = tell_ops(bpf, address, FTRACE_OPS_CMD_DISABLE_SHARE_IPMODIFY_PEER);
	mutex_unlock(lock);
	return error;
}

void latr_escort_end(void)
{
	struct latr_hook *hook;
	int error;

	if (!(escort.flags & FTRACE_OPS_FL_ENABLED))
		return;
	for_each_usable_hook(hook)
		while (latr_guard(CHANGE_BACK) &&
		       ((error = end_indirect_call(hook->site)) == -EAGAIN || error == -ENOMEM))
			msleep(20);
	/* A CPU that has read the address of BPF's old code must still meet the escort. */
	synchronize_rcu();
	WARN_ON(unregister_ftrace_function(&escort));
}

void latr_escort_exit(void)
{
	latr_hook_detach_ops(&escort);
	ftrace_free_filter(&escort);
}
