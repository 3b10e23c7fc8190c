/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shapes: what latr believes about a function or structure that no installed header declares.
 *
 * These macros keep each hand-written prototype and layout as data, so that btf.c can
 * compare it with the kernel's own description of its types.
 */
#ifndef LATR_COMPAT_SHAPE_H
#define LATR_COMPAT_SHAPE_H

#include <linux/kernel.h>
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

#endif /* LATR_COMPAT_SHAPE_H */
