// SPDX-License-Identifier: GPL-2.0
/* Find the kernel's unexported symbols, and refuse those we cannot rely on. */
#include "base/latr.h"

#include <linux/kprobes.h>
#include <linux/string.h>
#include <linux/sysfs.h>

#include "compat/compat.h"
#include "compat/hooks/symbols.h"

LATR_STATIC_CALL(kallsyms_on_each_symbol, int, int (*)(LATR_KALLSYMS_PARAMS), void *);
LATR_IMPORT(ftrace_location, unsigned long, unsigned long);

static struct latr_symbol *const own_symbols[] = { &latr_symbol(ftrace_location), NULL };
static struct latr_symbol *const *const own_tables[] = { own_symbols, NULL };

static LIST_HEAD(wanted);

void latr_symbols_want(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		/* Parts may share a table. */
		if (symbol->node.next)
			continue;
		if (symbol->ops)
			symbol->name = latr_test_symbol_name(symbol->name);
		list_add(&symbol->node, &wanted);
	}
}

/* The functions that latr would hook, one to a line, for `latrctl doctor`. */
int latr_symbols_show_hooks(char *page)
{
	struct latr_symbol *symbol;
	int length = 0;

	list_for_each_entry(symbol, &wanted, node)
		if (symbol->ops && (!symbol->optional || symbol->usable) &&
		    !(symbol->unless && symbol->unless->usable))
			length += sysfs_emit_at(page, length, "%s\n", symbol->name);
	return length;
}

static int match_symbol(LATR_KALLSYMS_PARAMS)
{
	struct latr_symbol *symbol;

	list_for_each_entry(symbol, &wanted, node) {
		const char *suffix = name;
		const char *want = symbol->name;

		while (*want && *want == *suffix) {
			want++;
			suffix++;
		}
		if (*want)
			continue;
		if (!*suffix) {
			symbol->address = address;
			symbol->matches++;
		} else if (*suffix == '.' && !str_has_prefix(suffix, ".cold")) {
			/* NAME.cold is entered from NAME; callers enter a clone directly. */
			symbol->cloned = true;
		}
	}
	return 0;
}

/* Look for every wanted symbol, in one pass over the kernel's table. */
int latr_symbols_find(void)
{
	struct kprobe probe = {
		.symbol_name = "kallsyms_on_each_symbol",
		.flags = KPROBE_FLAG_DISABLED,
	};
	int error = register_kprobe(&probe);

	if (error == -ENOMEM)
		return error;
	if (error)
		return latr_fail(error, "kprobes cannot find %s (error %d); this kernel is unsupported",
				 probe.symbol_name, error);
	unregister_kprobe(&probe);
	__static_call_update(&STATIC_CALL_KEY(latr_kallsyms_on_each_symbol),
			     STATIC_CALL_TRAMP_ADDR(latr_kallsyms_on_each_symbol), probe.addr);

	latr_symbols_want(own_tables);
	latr_call(kallsyms_on_each_symbol)(match_symbol, NULL);
	return latr_symbols_bind(own_tables);
}

static const char *bind_symbol(struct latr_symbol *symbol)
{
	unsigned long target = symbol->address;

	if (symbol->cloned && (symbol->ops || !symbol->matches))
		return "was cloned by the compiler";
	if (!symbol->matches)
		return "is missing";
	if (symbol->matches > 1)
		return "is not unique";
	if (symbol->ops) {
		symbol->address = latr_call(ftrace_location)(symbol->address);
		if (!symbol->address)
			return "cannot be traced";
		/* A wrapper enters the original behind the call site that led to it. */
		target = symbol->address + MCOUNT_INSN_SIZE;
	}
	if (symbol->key)
		__static_call_update(symbol->key, symbol->trampoline, (void *)target);
	return NULL;
}

int latr_symbols_bind(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		const char *problem = bind_symbol(symbol);

		symbol->usable = !problem;
		if (problem && !symbol->optional)
			return latr_fail(-EOPNOTSUPP,
					 "the kernel symbol %s %s; use a kernel that latr was tested on",
					 symbol->name, problem);
	}
	return 0;
}
