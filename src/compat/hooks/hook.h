/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks on kernel functions, through ftrace. There are three kinds.
 *
 * An observer runs on entry to the function, and must not sleep.
 *
 * A wrapper replaces the function for the calls that its filter picks. The filter
 * runs as an observer does. The wrapper may sleep, reaches the function through
 * latr_original(), and ends with latr_wrapper_done().
 *
 * A prelude is a wrapper that only has work to do first. It may sleep, and the
 * function then runs with its arguments as they were, whatever its prototype.
 *
 * A function can have one hook. One that is marked hot is a little quicker to
 * enter, and slower to remove.
 *
 * A call is "traced" if ftrace has saved all registers for it, as it does for a kprobe or a
 * BPF program on the same function. That has three consequences.
 *
 * - BPF programs run between the filter and the wrapper, and keep only the arguments. So a
 *   filter cannot hand its wrapper anything in a spare register.
 * - A tracer may end the call there with a result of its own. So a traced call is counted
 *   when it reaches the wrapper, and not when the filter picks it.
 * - A BPF program for the function's exit makes an indirect call to whatever address the hook
 *   leaves. Under IBT (Indirect Branch Tracking) that must be the start of a function, and for
 *   a call that we decline it would be the "body": the code behind ftrace's call site. So each
 *   hook has a "landing", a function that only calls the body, and sends such calls there.
 */
#ifndef LATR_HOOK_H
#define LATR_HOOK_H

#include <linux/percpu.h>
#include <asm/cpufeature.h>

#include "compat/hooks/prototypes.h"
#include "compat/hooks/symbols.h"

/**
 * struct latr_hooks - hooks that come and go together
 * @tables: NULL-terminated list of the tables that have them, and their imports
 * @shared: serves those that are not hot
 * @sharers: NULL-terminated list of those
 * @by_address: the same, as an open hash table
 */
struct latr_hooks {
	struct latr_symbol *const *const *tables;
	struct ftrace_ops shared;
	struct latr_symbol *sharers[24];
	struct latr_symbol *by_address[64];
};

#define latr_has_ibt()	(IS_ENABLED(CONFIG_X86_KERNEL_IBT) && cpu_feature_enabled(X86_FEATURE_IBT))

DECLARE_PER_CPU(long, latr_wrapper_calls);
DECLARE_PER_CPU(long, latr_lingering_calls);

/*
 * IPMODIFY, on observers too, makes us and a livepatch refuse each other.
 * PERMANENT keeps kernel.ftrace_enabled=0 from taking the hook away.
 */
#define LATR_FTRACE_FLAGS (FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT)

/* No hooked function takes more than seven words. Passing on a word too many does no harm. */
#define LATR_WORD_PARAMS	long a, long b, long c, long d, long e, long f, long g
#define LATR_WORD_ARGS		a, b, c, d, e, f, g

#define LATR_FTRACE_OPS(id, handler) \
	static void notrace latr_enter_##id(unsigned long ip, unsigned long parent, \
					    struct ftrace_ops *ops, struct ftrace_regs *regs) \
	{ \
		handler; \
	} \
	static struct ftrace_ops latr_ops_##id = { .func = latr_enter_##id, .flags = LATR_FTRACE_FLAGS }

/* The body may sleep for any time, so a call lingers in the landing. */
#define LATR_LANDING(id) \
	LATR_STATIC_CALL(body_##id, long, LATR_WORD_PARAMS); \
	static long notrace latr_land_##id(LATR_WORD_PARAMS) \
	{ \
		long result; \
		\
		this_cpu_inc(latr_lingering_calls); \
		result = latr_call(body_##id)(LATR_WORD_ARGS); \
		latr_linger_done(); \
		return result; \
	}

#define LATR_HOOK(which, handler, ...) \
	LATR_FTRACE_OPS(which, handler); \
	static struct latr_symbol latr_hook(which) = { \
		.id = #which, .name = latr_name_##which, .prototype = &latr_prototype_##which, \
		.ops = &latr_ops_##which, .landing = latr_land_##which, \
		.body = LATR_SITE(body_##which), __VA_ARGS__ \
	}

#define LATR_OBSERVER(id, observer, ...) \
	LATR_LANDING(id) \
	LATR_HOOK(id, (observer(regs), latr_decline(regs, latr_land_##id)), __VA_ARGS__)

#define LATR_REDIRECTION(id, filter, wrapper, ...) \
	static long notrace latr_traced_##id(LATR_WORD_PARAMS) \
	{ \
		return latr_count_and_call(LATR_WORD_ARGS, wrapper); \
	} \
	LATR_HOOK(id, filter(regs) ? latr_pick(regs, wrapper, latr_traced_##id) : \
				     latr_decline(regs, latr_land_##id), __VA_ARGS__)

/* Declares latr_original(@id), so it comes before the wrapper. */
#define LATR_ORIGINAL(id)	DEFINE_STATIC_CALL_NULL(latr_original_##id, latr_type_##id)

#define LATR_WRAPPER(id, filter, wrapper, ...) \
	static_assert(__same_type(wrapper, latr_type_##id)); \
	LATR_LANDING(id) \
	LATR_REDIRECTION(id, filter, wrapper, .call = LATR_SITE(original_##id), __VA_ARGS__)

#define LATR_PRELUDE(id, filter, prelude, ...) \
	LATR_LANDING(id) \
	static long latr_before_##id(LATR_WORD_PARAMS) \
	{ \
		union { \
			long words[7]; \
			struct latr_args_##id named; \
		} args = { { LATR_WORD_ARGS } }; \
		long result; \
		\
		prelude(&args.named); \
		latr_wrapper_linger(); \
		result = latr_call(body_##id)(LATR_WORD_ARGS); \
		latr_linger_done(); \
		return result; \
	} \
	LATR_REDIRECTION(id, filter, latr_before_##id, __VA_ARGS__)

/* The filter that picks every call. */
#define latr_always(regs)	true

#define latr_hook(id)		latr_hook_##id
#define latr_original(id)	latr_call(original_##id)

void latr_redirect_traced(struct ftrace_regs *regs, void *target);
long latr_count_and_call(long a, long b, long c, long d, long e, long f, long g, void *wrapper);

static __always_inline bool latr_is_traced(struct ftrace_regs *regs)
{
	return unlikely(arch_ftrace_get_regs(regs));
}

static __always_inline void latr_pick(struct ftrace_regs *regs, void *wrapper, void *traced_entry)
{
	if (latr_is_traced(regs) && latr_guard(LATE_COUNT)) {
		latr_redirect_traced(regs, traced_entry);
	} else {
		this_cpu_inc(latr_wrapper_calls);
		latr_set_ip(regs, (unsigned long)wrapper);
	}
}

static __always_inline void latr_decline(struct ftrace_regs *regs, void *landing)
{
	if (latr_has_ibt() && latr_is_traced(regs) && latr_guard(LANDING))
		latr_redirect_traced(regs, landing);
}

static inline void latr_wrapper_done(void)
{
	this_cpu_dec(latr_wrapper_calls);
}

/*
 * A hooked call can sleep for as long as a userfaultfd handler or a slow disk
 * likes. A wrapper calls this in place of latr_wrapper_done() before such a call,
 * and latr_linger_done() after it. `latrctl disable` then does not wait for the
 * call, so the wrapper must use nothing that disabling frees. rmmod still waits.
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

int latr_escort_begin(void);
void latr_escort_end(void);
int latr_hooks_attach(struct latr_hooks *hooks);
void latr_hooks_detach(struct latr_hooks *hooks);
struct latr_symbol *latr_hook_watch(const struct latr_hooks *hooks, const char *id);
bool latr_hook_was_entered(struct latr_symbol *hook);
void latr_hooks_wait(void);
void latr_hooks_exit(void);

extern struct latr_symbol *const latr_hook_symbols[];

#endif /* LATR_HOOK_H */
