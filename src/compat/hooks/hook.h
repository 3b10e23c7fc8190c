/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks on kernel functions, through ftrace.
 *
 * An observer runs on entry to the function, and must not sleep. A wrapper
 * replaces the function for the calls that its filter picks. It may sleep,
 * reaches the function through latr_original(), and ends with
 * latr_wrapper_done(). A hot hook is a little quicker to enter, and slower to
 * remove.
 *
 * A filter cannot hand its wrapper anything in a spare register: a BPF program
 * on the same function runs between the two, and keeps only the arguments.
 */
#ifndef LATR_HOOK_H
#define LATR_HOOK_H

#include <linux/percpu.h>

#include "compat/hooks/symbols.h"

/**
 * struct latr_hooks - hooks that come and go together
 * @tables: NULL-terminated list of the tables that have them, and their imports
 * @shared: serves those that are not hot
 * @sharers: NULL-terminated list of those
 */
struct latr_hooks {
	struct latr_symbol *const *const *tables;
	struct ftrace_ops shared;
	struct latr_symbol *sharers[16];
};

DECLARE_PER_CPU(long, latr_wrapper_calls);
DECLARE_PER_CPU(long, latr_lingering_calls);

/*
 * IPMODIFY, on observers too, makes us and a livepatch refuse each other.
 * PERMANENT keeps kernel.ftrace_enabled=0 from taking the hook away.
 */
#define LATR_FTRACE_FLAGS (FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT)

#define LATR_FTRACE_OPS(id, handler) \
	static void notrace latr_enter_##id(unsigned long ip, unsigned long parent, \
					    struct ftrace_ops *ops, struct ftrace_regs *regs) \
	{ \
		handler; \
	} \
	static struct ftrace_ops latr_ops_##id = { .func = latr_enter_##id, .flags = LATR_FTRACE_FLAGS }

#define LATR_OBSERVER(id, function, observer, ...) \
	LATR_FTRACE_OPS(id, observer(regs)); \
	static struct latr_symbol latr_hook(id) = { \
		.name = function, .ops = &latr_ops_##id, __VA_ARGS__ \
	}

#define LATR_ORIGINAL(id, result, ...)	LATR_STATIC_CALL(original_##id, result, __VA_ARGS__)

#define LATR_WRAPPER(id, filter, wrapper, ...) \
	LATR_FTRACE_OPS(id, latr_redirect(regs, filter(regs), wrapper)); \
	static struct latr_symbol latr_hook(id) = { \
		.name = #id, .ops = &latr_ops_##id, LATR_BINDS(original_##id), __VA_ARGS__ \
	}

#define latr_hook(id)		latr_hook_##id
#define latr_original(id)	latr_call(original_##id)

static __always_inline void latr_redirect(struct ftrace_regs *regs, bool wanted, void *wrapper)
{
	if (wanted) {
		this_cpu_inc(latr_wrapper_calls);
		latr_set_ip(regs, (unsigned long)wrapper);
	}
}

static inline void latr_wrapper_done(void)
{
	this_cpu_dec(latr_wrapper_calls);
}

/*
 * Ends a wrapper before it calls an original that may sleep for as long as a
 * user likes. From here to latr_linger_done() it holds up rmmod alone, and must
 * use nothing that goes away when latr is disabled.
 */
static inline void latr_wrapper_linger(void)
{
	this_cpu_inc(latr_lingering_calls);
	latr_wrapper_done();
}

static inline void latr_linger_done(void)
{
	this_cpu_dec(latr_lingering_calls);
}

int latr_hooks_attach(struct latr_hooks *hooks);
void latr_hooks_detach(struct latr_hooks *hooks);
void latr_hooks_wait(void);
void latr_hooks_exit(void);

extern struct latr_symbol *const latr_hook_symbols[];

#endif /* LATR_HOOK_H */
