/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel symbols that modules cannot link to. Functions are reached through
 * static calls, which are direct and so safe under IBT. Each file lists its
 * symbols in one NULL-terminated table.
 */
#ifndef LATR_SYMBOLS_H
#define LATR_SYMBOLS_H

#include <linux/ftrace.h>
#include <linux/list.h>
#include <linux/static_call.h>

#include "compat/hooks/shape.h"

/* A static call, in the form that lets us point it at a function. */
struct latr_site {
	struct static_call_key *key;
	void *trampoline;
};

/**
 * struct latr_symbol - a function to call or hook, or a variable to read
 * @name: its name in the kernel
 * @prototype: for a function, what we take it to be
 * @layout: a private structure that its hook reads, if any
 * @call: the static call that leads to it, if any
 * @body: for a hook, another that takes any arguments
 * @landing: for a hook, the function that makes that call. See hook.h
 * @ops: the hook to attach to it, if any
 * @id: what our source calls that hook
 * @handler: what runs for a hook that shares its ftrace_ops
 * @witness: a task whose next call clears this field
 * @hot: whether that hook is on the path of each call that latr speeds up
 * @optional: whether the kernel may lack it
 * @called_locally: whether a call that latr must see, and that the self-test does not make, comes
 *	from the function's own source file. Only such a call could go to a clone unnoticed
 * @unless: another hook, which comes earlier in its table and makes this one unnecessary
 * @usable: whether the kernel has it, in a form that we can rely on
 * @cloned: whether the compiler made a clone: a specialised copy, such as NAME.part.0
 * @matches: how many kernel symbols have its name
 * @description: its entry in the kernel's BTF, if it has one
 * @address: its address, or for a hook that of its ftrace call site
 * @node: in the list of symbols to look for
 * @namesakes: in the hash table of the same
 */
struct latr_symbol {
	const char *name;
	const struct latr_prototype *prototype;
	const struct latr_layout *layout;
	struct latr_site call, body;
	void *landing;
	struct ftrace_ops *ops;
	const char *id;
	ftrace_func_t handler;
	struct task_struct *witness;
	bool hot;
	bool optional;
	bool called_locally;
	const struct latr_symbol *unless;
	bool usable;
	bool cloned;
	unsigned int matches;
	const struct btf_type *description;
	unsigned long address;
	struct list_head node;
	struct hlist_node namesakes;
};

#define latr_symbol(id)	latr_symbol_##id
#define latr_call(id)	static_call(latr_##id)

#define LATR_STATIC_CALL(id, result, ...) \
	DEFINE_STATIC_CALL_NULL(latr_##id, result(__VA_ARGS__))

#define LATR_SITE(id)	{ &STATIC_CALL_KEY(latr_##id), STATIC_CALL_TRAMP_ADDR(latr_##id) }

#define LATR_IMPORT_AS(id, function, result, ...) \
	LATR_STATIC_CALL(id, result, __VA_ARGS__); \
	static struct latr_symbol latr_symbol(id) = { \
		.name = function, .call = LATR_SITE(id), \
		.prototype = &(const struct latr_prototype){ \
			LATR_TYPE(result), LATR_PARAMS(LATR_UNNAMED, __VA_ARGS__) \
		} \
	}

#define LATR_IMPORT(id, result, ...)	LATR_IMPORT_AS(id, #id, result, __VA_ARGS__)

#define LATR_DATA(id) \
	static struct latr_symbol latr_symbol(id) = { .name = #id }

#define LATR_DATA_IF(id, required) \
	static struct latr_symbol latr_symbol(id) = { .name = #id, .optional = !(required) }

#define LATR_OPTIONAL(id)	LATR_DATA_IF(id, false)

/* Visit each symbol of a NULL-terminated list of tables. */
#define latr_for_each_symbol(symbol, tables) \
	for (struct latr_symbol *const *const *__table = (tables); *__table; __table++) \
		for (struct latr_symbol *const *__entry = *__table; \
		     ((symbol) = *__entry); __entry++)

/* Every symbol that latr looks for. It does not change once the module has loaded. */
extern struct list_head latr_wanted_symbols;

void latr_symbols_want(struct latr_symbol *const *const *tables);
int latr_symbols_show_hooks(char *page);
int latr_symbols_find(void);
int latr_symbols_bind(struct latr_symbol *const *const *tables);

#endif /* LATR_SYMBOLS_H */
