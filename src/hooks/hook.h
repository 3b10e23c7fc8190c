/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The inside of this folder: what a hook is, and the macros that the tables are written in.
 *
 * A hook is on one function of the kernel. On entry to that function ftrace calls the hook's
 * "entry", which describes the call and asks the event's subscribers. If one wants it, the entry
 * sends the call to a "wrapper" instead, where the handler runs. The entry can hand the wrapper
 * nothing but the function's own arguments, so there is a wrapper for each slot.
 *
 * A call is "traced" if ftrace has saved all registers for it, as it does for a kprobe or a
 * BPF program on the same function. That has two consequences.
 *
 * - A BPF program may end the call before it reaches the wrapper. So a call is counted in the
 *   wrapper, and not in the entry. Until then only grace periods cover it.
 * - A BPF program for the function's exit makes an indirect call to whatever address the hook
 *   leaves. Under IBT (Indirect Branch Tracking) that must be the start of a function, and for
 *   a call that we decline it would be the "body": the code behind ftrace's call site. So each
 *   hook has a "landing", a function that only calls the body, and sends such calls there.
 */
#ifndef LATR_HOOK_H
#define LATR_HOOK_H

#include <linux/percpu.h>
#include <asm/cpufeature.h>

#include "compat/compat.h"
#include "hooks/hooks.h"

/**
 * struct latr_hook - the hook on one function
 * @symbol: that function. Its static call leads to the body, with the function's own prototype
 * @body: another, which takes any arguments
 * @landing: see above
 * @ops: has the entry. It is attached only if the hook does not share that of its part
 * @hot: whether it is on the path of each call that latr speeds up, and so must be quick to enter
 * @choose: names the function in place of @symbol, if that depends on the machine
 * @needless: whether latr has no use for it on this kernel
 * @unwatched: whether a self-test's call may pass it on the way to the hook that it must prove
 * @event: what it raises
 * @site: the address of ftrace's call site in the function
 * @node: in latr_all_hooks
 */
struct latr_hook {
	struct latr_symbol symbol;
	struct latr_site body;
	void *landing;
	struct ftrace_ops ops;
	const char *(*choose)(void);
	bool hot, needless, unwatched;
	struct latr_event *event;
	unsigned long site;
	struct list_head node;
};

/* The static calls that lead to one subscriber. */
struct latr_slot {
	struct latr_site filter, handler;
};

/**
 * struct latr_event - one event
 * @hooks: those that raise it, ending with NULL
 * @imports: the symbols that they need, or NULL
 * @slots: the places for its subscribers
 * @nr_slots: their number
 * @taken: a bit for each slot that has a subscriber
 * @active: a bit for each whose part is running
 * @witness: a task whose next call clears this field
 */
struct latr_event {
	struct latr_hook *const *hooks;
	struct latr_symbol *const *imports;
	const struct latr_slot *slots;
	unsigned int nr_slots;
	unsigned long taken, active;
	struct task_struct *witness;
};

/* No hooked function takes more than seven words. Passing on a word too many does no harm. */
#define HOOK_WORDS		7
#define HOOK_WORD_PARAMS	long a, long b, long c, long d, long e, long f, long g
#define HOOK_WORD_ARGS		a, b, c, d, e, f, g

/**
 * struct latr_frame - one call that is inside a wrapper
 * @words: its arguments
 * @hook: whose wrapper that is
 * @slot: that of the innermost handler
 * @lingers: whether it counts among latr_lingering_calls by now
 */
struct latr_frame {
	long words[HOOK_WORDS];
	const struct latr_hook *hook;
	u8 slot;
	bool lingers;
};

/* The calls that are inside a wrapper or a landing. Only the sum over all CPUs has meaning. */
DECLARE_PER_CPU(long, latr_wrapper_calls);
DECLARE_PER_CPU(long, latr_lingering_calls);

extern struct list_head latr_all_hooks;
extern struct latr_symbol *const latr_escort_symbols[];

struct latr_hook *latr_hook_at(unsigned long site);
void latr_hook_redirect_traced(struct ftrace_regs *regs, void *target);
int latr_hook_explain(const char *function, int error);
void latr_hook_detach_ops(struct ftrace_ops *ops);
void latr_escort_exit(void);

void latr_btf_want(void);
int latr_btf_describe_all(void);
int latr_btf_check(const struct latr_symbol *symbol);

#ifdef ftrace_regs_set_instruction_pointer
#define latr_arg_at(regs, n)	ftrace_regs_get_argument(regs, n)
#define latr_set_ip(regs, ip)	ftrace_regs_set_instruction_pointer(regs, ip)
#else
#define latr_arg_at(fregs, n)	regs_get_kernel_argument(&(fregs)->regs, n)
#define latr_set_ip(regs, ip)	ftrace_instruction_pointer_set(regs, ip)
#endif

/*
 * IPMODIFY, on observers too, makes us and a livepatch refuse each other.
 * PERMANENT keeps kernel.ftrace_enabled=0 from taking the hook away.
 */
#define HOOK_FLAGS	(FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT)

#define latr_has_ibt()	(IS_ENABLED(CONFIG_X86_KERNEL_IBT) && cpu_feature_enabled(X86_FEATURE_IBT))

static __always_inline bool latr_is_traced(struct ftrace_regs *regs)
{
	return unlikely(arch_ftrace_get_regs(regs));
}

static __always_inline void latr_hook_pick(struct ftrace_regs *regs, void *wrapper)
{
	if (!latr_guard(LATE_COUNT))
		this_cpu_inc(latr_wrapper_calls);
	if (latr_is_traced(regs))
		latr_hook_redirect_traced(regs, wrapper);
	else
		latr_set_ip(regs, (unsigned long)wrapper);
}

static __always_inline void latr_hook_decline(struct ftrace_regs *regs, void *landing)
{
	if (latr_has_ibt() && latr_is_traced(regs) && latr_guard(LANDING))
		latr_hook_redirect_traced(regs, landing);
}

static __always_inline void latr_frame_enter(struct latr_frame *frame, const struct latr_hook *hook,
					     unsigned int slot)
{
	if (latr_guard(LATE_COUNT))
		this_cpu_inc(latr_wrapper_calls);
	frame->hook = hook;
	frame->slot = slot;
	frame->lingers = false;
}

/* From here on, only rmmod waits for this call. */
static __always_inline void latr_frame_linger(struct latr_frame *frame)
{
	if (frame->lingers)
		return;
	frame->lingers = true;
	this_cpu_inc(latr_lingering_calls);
	this_cpu_dec(latr_wrapper_calls);
}

/* The compiler calls this as a wrapper returns, so no path can forget it. */
static __always_inline void latr_frame_leave(void *frame)
{
	if (((struct latr_frame *)frame)->lingers)
		this_cpu_dec(latr_lingering_calls);
	else
		this_cpu_dec(latr_wrapper_calls);
}

/*
 * A table says three things of each event.
 *
 * 1. The prototype of each function that raises it. PROTOTYPE() gives all of it, which a wrapped
 *    event needs. For the others, LEADING() gives the parameters as far as they are read. At load,
 *    each is compared with the kernel's BTF.
 *
 * 2. A hook on each of those: HOOK_OBSERVE(), HOOK_PRECEDE() or HOOK_WRAP(). It raises the event
 *    if @condition holds, and @members fill in the event's structure. For a wrapped event, @resume
 *    is the expression that has the kernel do its work. It may use `call`, which is that structure,
 *    original() and LINGERING(). All three read an argument by its name, with arg().
 *
 * 3. The event itself, with its number of slots (1 to 3) and its hooks: OBSERVED_EVENT(),
 *    PRECEDED_EVENT() or WRAPPED_EVENT().
 */

#define HOOK_WORD(param)	param __aligned(8);

#define HOOK_DESCRIBE(id, function, result, ...) \
	static const char name_##id[] = function; \
	static const struct latr_prototype prototype_##id = { \
		result, LATR_PARAMS(LATR_NAMED, __VA_ARGS__) \
	}; \
	LATR_STATIC_CALL(body_##id, long, HOOK_WORD_PARAMS); \
	struct args_##id { LATR_EACH(HOOK_WORD, __VA_ARGS__) }

#define LEADING_AS(id, function, ...)	HOOK_DESCRIBE(id, function, {}, __VA_ARGS__)
#define LEADING(id, ...)		LEADING_AS(id, #id, __VA_ARGS__)

#define PROTOTYPE_AS(id, function, result, ...) \
	HOOK_DESCRIBE(id, function, LATR_TYPE(result), __VA_ARGS__); \
	LATR_STATIC_CALL(original_##id, result, __VA_ARGS__)
#define PROTOTYPE(id, ...)		PROTOTYPE_AS(id, #id, __VA_ARGS__)

/* The union drops a register's unused bits. Only @resume can read a seventh argument. */
#define arg(name) (((union { \
	long word; \
	typeof(hook_args->name) value; \
}){ words[offsetof(typeof(*hook_args), name) / sizeof(long)] }).value)

#define original(id)		latr_call(original_##id)
#define LINGERING(resume)	(latr_frame_linger(frame), resume)

/* A hook's options. compat/symbols.h has the meaning of those of its symbol. */
#define HOT			.hot = true
#define NAMED_BY(function)	.choose = (function)
#define NEEDLESS_IF(condition)	.needless = (condition)
#define UNWATCHED		.unwatched = true
#define CALLED_LOCALLY		.symbol.called_locally = true
#define OPTIONAL		.symbol.optional = true
#define ONLY_IF(condition)	.symbol.optional = !(condition)
#define UNLESS(id)		.symbol.unless = &hook_##id.symbol
#define READS(structure)	.symbol.layout = (structure)

#define HOOK_UNWRAP(...)	__VA_ARGS__
#define CALL_OF(event)		typeof(latr_call_##event)
#define RESULT_OF(event)	typeof(*latr_result_##event)

/* A frame has no array that is written at a variable index, and each of its members is set. */
#if __has_attribute(__no_stack_protector__)
#define HOOK_LEAN	notrace __attribute__((__no_stack_protector__))
#else
#define HOOK_LEAN	notrace
#endif

/* What every hook has. The body may sleep for any time, so a call lingers in the landing. */
#define HOOK_BEGIN(id, event, condition, members) \
	static struct latr_hook hook_##id; \
	static __always_inline bool raises_##id(const long *words) \
	{ \
		struct args_##id *hook_args __maybe_unused; \
		return condition; \
	} \
	static __always_inline CALL_OF(event) describe_##id(const long *words) \
	{ \
		struct args_##id *hook_args __maybe_unused; \
		return (CALL_OF(event)) { HOOK_UNWRAP members }; \
	} \
	static long notrace latr_land_##id(HOOK_WORD_PARAMS) \
	{ \
		long result; \
		\
		this_cpu_inc(latr_lingering_calls); \
		result = latr_call(body_##id)(HOOK_WORD_ARGS); \
		this_cpu_dec(latr_lingering_calls); \
		return result; \
	} \
	static __always_inline int ask_##event(const typeof(latr_call_##event) *call, int first)

#define HOOK_END(id, event, wrappers, ...) \
	static void HOOK_LEAN latr_enter_##id(unsigned long ip, unsigned long parent, \
					      struct ftrace_ops *ops, struct ftrace_regs *regs) \
	{ \
		const long words[] = { \
			latr_arg_at(regs, 0), latr_arg_at(regs, 1), latr_arg_at(regs, 2), \
			latr_arg_at(regs, 3), latr_arg_at(regs, 4), latr_arg_at(regs, 5) \
		}; \
		int slot = -1; \
		\
		if (raises_##id(words)) { \
			const CALL_OF(event) call = describe_##id(words); \
			\
			slot = ask_##event(&call, 0); \
		} \
		if (slot < 0) \
			latr_hook_decline(regs, latr_land_##id); \
		else \
			latr_hook_pick(regs, wrappers); \
	} \
	static struct latr_hook hook_##id = { \
		.symbol.name = name_##id, .symbol.prototype = &prototype_##id, \
		.body = LATR_SITE(body_##id), .landing = latr_land_##id, \
		.ops = { .func = latr_enter_##id, .flags = HOOK_FLAGS }, __VA_ARGS__ \
	}

#define HOOK_FRAME(event)	struct { struct latr_frame common; CALL_OF(event) call; }

#define HOOK_WRAPPER(id, event, nr_words, slot) \
	static RESULT_OF(event) HOOK_LEAN latr_wrap_##id##_##slot(HOOK_WORD_PARAMS) \
	{ \
		HOOK_FRAME(event) frame LATR_UNINITIALIZED __attribute__((__cleanup__(latr_frame_leave))); \
		const long words[] = { HOOK_WORD_ARGS }; \
		\
		latr_frame_enter(&frame.common, &hook_##id, slot); \
		__builtin_memcpy(frame.common.words, words, (nr_words) * sizeof(long)); \
		frame.call = describe_##id(words); \
		return handle_##event(&frame.call, slot); \
	}

#define HOOK_REDIRECT(id, event, condition, members, nr_words, resume, ...) \
	HOOK_BEGIN(id, event, condition, members); \
	static __always_inline RESULT_OF(event) handle_##event(typeof(latr_call_##event) *call, int slot); \
	static __always_inline RESULT_OF(event) resume_##id(struct latr_frame *frame, \
							       typeof(latr_call_##event) *call) \
	{ \
		struct args_##id *hook_args __maybe_unused; \
		const long *words __maybe_unused = frame->words; \
		\
		return resume; \
	} \
	HOOK_WRAPPER(id, event, nr_words, 0) \
	HOOK_WRAPPER(id, event, nr_words, 1) \
	HOOK_WRAPPER(id, event, nr_words, 2) \
	HOOK_END(id, event, slot == 0 ? latr_wrap_##id##_0 : slot == 1 ? latr_wrap_##id##_1 : \
		 latr_wrap_##id##_2, __VA_ARGS__)

#define HOOK_OBSERVE(id, event, condition, members, ...) \
	HOOK_BEGIN(id, event, condition, members); \
	HOOK_END(id, event, NULL, __VA_ARGS__)

#define HOOK_PRECEDE(id, event, condition, members, ...) \
	HOOK_REDIRECT(id, event, condition, members, HOOK_WORDS, \
		      LINGERING(latr_call(body_##id)(words[0], words[1], words[2], words[3], \
						     words[4], words[5], words[6])), __VA_ARGS__)

#define HOOK_WRAP(id, event, condition, members, resume, ...) \
	HOOK_REDIRECT(id, event, condition, members, sizeof(struct args_##id) / sizeof(long), resume, \
		      .symbol.call = LATR_SITE(original_##id), __VA_ARGS__)

#define EVENT_TIMES_1(f, id)	f(id, 0)
#define EVENT_TIMES_2(f, id)	f(id, 0) f(id, 1)
#define EVENT_TIMES_3(f, id)	f(id, 0) f(id, 1) f(id, 2)

/* An event with one slot has its hooks attached only while that is active. */
#define EVENT_IS_ACTIVE(id, slot) \
	(ARRAY_SIZE(slots_##id) == 1 || (READ_ONCE(latr_event_##id.active) & BIT(slot)))

#define EVENT_HOOK(id)		&hook_##id,

#define EVENT_DEFINE(id, nr, slot_macro, imported, ...) \
	static const struct latr_slot slots_##id[] = { EVENT_TIMES_##nr(slot_macro, id) }; \
	struct latr_event latr_event_##id = { \
		.hooks = (struct latr_hook *const[]){ LATR_EACH(EVENT_HOOK, __VA_ARGS__) NULL }, \
		.imports = imported, .slots = slots_##id, .nr_slots = nr, \
	}

#define OBSERVER_CALL(id, slot)	DEFINE_STATIC_CALL_NULL(latr_filter_##id##_##slot, latr_observer_##id);
#define OBSERVER_SLOT(id, slot)	{ LATR_SITE(filter_##id##_##slot) },
#define OBSERVER_TELL(id, slot) \
	if (EVENT_IS_ACTIVE(id, slot)) \
		latr_call(filter_##id##_##slot)(call);

#define OBSERVED_EVENT(id, nr, ...) \
	EVENT_TIMES_##nr(OBSERVER_CALL, id) \
	EVENT_DEFINE(id, nr, OBSERVER_SLOT, NULL, __VA_ARGS__); \
	static __always_inline int ask_##id(const typeof(latr_call_##id) *call, int first) \
	{ \
		EVENT_TIMES_##nr(OBSERVER_TELL, id) \
		return -1; \
	}

#define HANDLER_CALLS(id, slot) \
	DEFINE_STATIC_CALL_NULL(latr_filter_##id##_##slot, latr_filter_##id); \
	DEFINE_STATIC_CALL_NULL(latr_handler_##id##_##slot, latr_handler_##id);
#define HANDLER_SLOT(id, slot)	{ LATR_SITE(filter_##id##_##slot), LATR_SITE(handler_##id##_##slot) },
#define HANDLER_ASK(id, slot) \
	if (first <= slot && EVENT_IS_ACTIVE(id, slot) && latr_call(filter_##id##_##slot)(call)) \
		return slot;
#define HANDLER_RUN(id, nr)	slot == nr ? latr_call(handler_##id##_##nr)(call) :
#define HANDLER_RESUME(id)	(is_only_hook || frame->hook == &hook_##id) ? resume_##id(frame, call) :

/* @then follows the handler. The frame lies right before the structure that the handler was given. */
#define EVENT_REDIRECTED(id, nr, linkage, then, imported, ...) \
	EVENT_TIMES_##nr(HANDLER_CALLS, id) \
	EVENT_DEFINE(id, nr, HANDLER_SLOT, imported, __VA_ARGS__); \
	linkage RESULT_OF(id) latr_proceed_##id(typeof(latr_call_##id) *call); \
	static __always_inline int ask_##id(const typeof(latr_call_##id) *call, int first) \
	{ \
		EVENT_TIMES_##nr(HANDLER_ASK, id) \
		return -1; \
	} \
	static __always_inline RESULT_OF(id) handle_##id(typeof(latr_call_##id) *call, int slot) \
	{ \
		return (EVENT_TIMES_##nr(HANDLER_RUN, id) (typeof(latr_call(handler_##id##_0)(call)))0) \
		       HOOK_UNWRAP then; \
	} \
	linkage RESULT_OF(id) notrace latr_proceed_##id(typeof(latr_call_##id) *call) \
	{ \
		struct latr_frame *frame = (void *)call - offsetof(HOOK_FRAME(id), call); \
		const bool is_only_hook = COUNT_ARGS(__VA_ARGS__) == 1; \
		int slot = nr > 1 ? ask_##id(call, frame->slot + 1) : -1; \
		\
		if (slot >= 0) { \
			frame->slot = slot; \
			return handle_##id(call, slot); \
		} \
		return LATR_EACH(HANDLER_RESUME, __VA_ARGS__) (RESULT_OF(id))0; \
	}

#define PRECEDED_EVENT(id, nr, ...) \
	EVENT_REDIRECTED(id, nr, static, (, latr_proceed_##id(call)), NULL, __VA_ARGS__)

#define WRAPPED_EVENT_WITH(id, nr, imports, ...) \
	EVENT_REDIRECTED(id, nr, __visible, (), imports, __VA_ARGS__)

#define WRAPPED_EVENT(id, nr, ...)	WRAPPED_EVENT_WITH(id, nr, NULL, __VA_ARGS__)

#endif /* LATR_HOOK_H */
