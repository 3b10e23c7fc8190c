/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel symbols that modules cannot link to. Functions are reached through static calls, which
 * are direct and so safe under IBT. Each file lists its symbols in one NULL-terminated table.
 *
 * No installed header declares most of them, so their prototypes and layouts are written by hand.
 * The macros here keep each as data too, which hooks/btf.c compares with the kernel's own.
 */
#ifndef LATR_SYMBOLS_H
#define LATR_SYMBOLS_H

#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/static_call.h>
#include <linux/stringify.h>

/*
 * An argument or a result that latr only passes on, and whose type differs between kernels.
 * It stands for anything that fits a register. As the last parameter it may be absent.
 * No other prototype may use uintptr_t, by which btf.c knows it.
 */
#define latr_word uintptr_t

/**
 * struct latr_item - a result, a parameter or a member
 * @text: its declaration in our source
 * @size: in bytes
 * @offset: for a member, in bytes
 */
struct latr_item {
	const char *text;
	unsigned short size, offset;
};

/**
 * struct latr_prototype - the shape of a function
 * @result: has no text if we only know the first parameters
 * @params: ends with one that has no text
 */
struct latr_prototype {
	struct latr_item result;
	const struct latr_item *params;
};

/**
 * struct latr_layout - the members of a private structure that latr reads
 * @name: its tag
 * @members: ends with one that has no text. The last word of each text is the member's name
 */
struct latr_layout {
	const char *name;
	const struct latr_item *members;
};

#define LATR_EACH_1(f, a)	f(a)
#define LATR_EACH_2(f, a, ...)	f(a) LATR_EACH_1(f, __VA_ARGS__)
#define LATR_EACH_3(f, a, ...)	f(a) LATR_EACH_2(f, __VA_ARGS__)
#define LATR_EACH_4(f, a, ...)	f(a) LATR_EACH_3(f, __VA_ARGS__)
#define LATR_EACH_5(f, a, ...)	f(a) LATR_EACH_4(f, __VA_ARGS__)
#define LATR_EACH_6(f, a, ...)	f(a) LATR_EACH_5(f, __VA_ARGS__)
#define LATR_EACH_7(f, a, ...)	f(a) LATR_EACH_6(f, __VA_ARGS__)
#define LATR_EACH(f, ...)	CONCATENATE(LATR_EACH_, COUNT_ARGS(__VA_ARGS__))(f, __VA_ARGS__)

#define LATR_TYPE(type)		{ __stringify(type), sizeof(type) }
#define LATR_UNNAMED(type)	LATR_TYPE(type),
#define LATR_NAMED(param)	{ __stringify(param), sizeof(struct { param; }) },

/* @kind is LATR_NAMED or LATR_UNNAMED, for parameters with or without names. */
#define LATR_PARAMS(kind, ...)	((const struct latr_item[]){ LATR_EACH(kind, __VA_ARGS__) {} })

/* Fails the build unless our copy of the structure does have this type there. */
#define LATR_MEMBER(tag, type, name) { \
	#type " " #name, \
	sizeof(type) + BUILD_BUG_ON_ZERO(!__same_type(type, typeof_member(struct tag, name))), \
	offsetof(struct tag, name) \
}

#define LATR_LAYOUT(tag, ...) \
	static const struct latr_layout latr_layout_##tag __maybe_unused = { \
		#tag, (const struct latr_item[]){ __VA_ARGS__, {} } \
	}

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
 * @optional: whether the kernel may lack it
 * @called_locally: whether a call that latr must see, and that the self-test does not make, comes
 *	from the function's own source file. Only such a call could go to a clone unnoticed
 * @unless: another symbol, which is bound earlier and makes this one unnecessary
 * @usable: whether the kernel has it, in a form that we can rely on
 * @cloned: whether the compiler made a clone: a specialised copy, such as NAME.part.0
 * @matches: how many kernel symbols have its name
 * @description: its entry in the kernel's BTF, if it has one
 * @address: where the kernel has it
 * @node: in the list of symbols to look for
 * @namesakes: in the hash table of the same
 */
struct latr_symbol {
	const char *name;
	const struct latr_prototype *prototype;
	const struct latr_layout *layout;
	struct latr_site call;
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

#define latr_for_each_symbol(symbol, table) \
	for (struct latr_symbol *const *__entry = (table); __entry && ((symbol) = *__entry); __entry++)

/* Every symbol that latr looks for. It does not change once the module has loaded. */
extern struct list_head latr_wanted_symbols;

static inline bool latr_symbol_has_stand_in(const struct latr_symbol *symbol)
{
	return symbol->unless && symbol->unless->usable;
}

void latr_symbol_want(struct latr_symbol *symbol);
int latr_symbols_find(void);
void latr_symbols_describe(const char *name, const struct btf_type *description);
const char *latr_symbol_flaw(const struct latr_symbol *symbol);
int latr_symbol_conclude(struct latr_symbol *symbol, const char *flaw);
int latr_symbol_bind(struct latr_symbol *symbol);
void latr_site_point(struct latr_site site, unsigned long target);

#endif /* LATR_SYMBOLS_H */
