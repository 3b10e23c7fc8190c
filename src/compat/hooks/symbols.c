// SPDX-License-Identifier: GPL-2.0
/* Find the kernel's unexported symbols, and refuse those that are not what we take them for. */
#include "base/latr.h"

#include <linux/hashtable.h>
#include <linux/kprobes.h>
#include <linux/string.h>
#include <linux/stringhash.h>
#include <linux/sysfs.h>

#include "compat/compat.h"
#include "compat/hooks/btf.h"
#include "compat/hooks/symbols.h"

LATR_STATIC_CALL(kallsyms_on_each_symbol, int, int (*)(LATR_KALLSYMS_PARAMS), void *);
LATR_IMPORT(ftrace_location, unsigned long, unsigned long);

static struct latr_symbol *const own_symbols[] = { &latr_symbol(ftrace_location), NULL };
static struct latr_symbol *const *const own_tables[] = { own_symbols, NULL };
static struct latr_symbol *const *const btf_tables[] = { latr_btf_symbols, NULL };

LIST_HEAD(latr_wanted_symbols);
static DEFINE_HASHTABLE(by_name, 10);
static bool has_btf;

/* The hash of a name, without the suffix that the compiler gives to a copy of a function. */
static u32 stem_hash(const char *name)
{
	return full_name_hash(NULL, name, strchrnul(name, '.') - name);
}

void latr_symbols_want(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		/* Parts may share a table. */
		if (symbol->node.next)
			continue;
		if (symbol->prototype)
			symbol->name = latr_test_symbol_name(symbol->name);
		list_add(&symbol->node, &latr_wanted_symbols);
		hash_add(by_name, &symbol->namesakes, stem_hash(symbol->name));
	}
}

/* The functions that latr would hook, one to a line, for `latrctl doctor`. */
int latr_symbols_show_hooks(char *page)
{
	struct latr_symbol *symbol;
	int length = 0;

	list_for_each_entry(symbol, &latr_wanted_symbols, node)
		if (symbol->ops && (!symbol->optional || symbol->usable) &&
		    !(symbol->unless && symbol->unless->usable))
			length += sysfs_emit_at(page, length, "%s\n", symbol->name);
	return length;
}

static int match_symbol(LATR_KALLSYMS_PARAMS)
{
	struct latr_symbol *symbol;

	hash_for_each_possible(by_name, symbol, namesakes, stem_hash(name)) {
		const char *suffix = name + str_has_prefix(name, symbol->name);

		if (suffix == name)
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

/* This holds for an optional symbol too: the kernel has it, so its callers need our hook. */
static int check_shapes(const struct latr_symbol *symbol)
{
	const char *difference = NULL;

	if (!has_btf || !symbol->matches || !latr_guard(BTF))
		return 0;
	if (symbol->prototype && symbol->description)
		difference = latr_btf_check_prototype(symbol->prototype, symbol->description);
	if (difference)
		return latr_fail(-EOPNOTSUPP,
				 "the kernel's %s() is not as latr expects: %s; use a kernel that latr was tested on",
				 symbol->name, difference);
	difference = symbol->layout ? latr_btf_check_layout(symbol->layout) : NULL;
	if (difference)
		return latr_fail(-EOPNOTSUPP,
				 "in the struct %s that %s() uses, `%s` is not where latr expects it; use a kernel that latr was tested on",
				 symbol->layout->name, symbol->name, difference);
	return 0;
}

/* Give each wanted function its entry in the kernel's BTF. */
static int find_descriptions(void)
{
	int error = latr_symbols_bind(btf_tables);
	const struct btf_type *function;
	struct latr_symbol *symbol;
	unsigned int cursor = 0;
	const char *name;

	has_btf = !error && latr_btf_open();
	while (has_btf && (function = latr_btf_next_function(&cursor, &name)))
		hash_for_each_possible(by_name, symbol, namesakes, stem_hash(name))
			if (!strcmp(symbol->name, name))
				symbol->description = function;

	list_for_each_entry(symbol, &latr_wanted_symbols, node) {
		/* The tool that makes BTF leaves out a few functions. That says nothing against them. */
		if (has_btf && symbol->prototype && symbol->matches && !symbol->description &&
		    !strchr(symbol->name, '.'))
			pr_notice("cannot check %s, which is not in the kernel's BTF\n", symbol->name);
		/* A feature names only its first mismatch. This puts them all in the log. */
		check_shapes(symbol);
	}
	return error;
}

static void point(struct latr_site site, unsigned long target)
{
	if (site.key)
		__static_call_update(site.key, site.trampoline, (void *)target);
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
	point((struct latr_site)LATR_SITE(kallsyms_on_each_symbol), (unsigned long)probe.addr);

	latr_symbols_want(own_tables);
	if (IS_ENABLED(CONFIG_DEBUG_INFO_BTF))
		latr_symbols_want(btf_tables);
	latr_call(kallsyms_on_each_symbol)(match_symbol, NULL);
	if (IS_ENABLED(CONFIG_DEBUG_INFO_BTF))
		error = find_descriptions();
	if (!error && !has_btf)
		pr_notice("cannot check any prototype, as this kernel has no BTF\n");
	return error ?: latr_symbols_bind(own_tables);
}

static const char *bind_symbol(struct latr_symbol *symbol)
{
	unsigned long target = symbol->address;

	/* A clone is private to its source file. Callers in other files enter the original. */
	if (symbol->cloned && (symbol->called_locally || !symbol->matches))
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
	point(symbol->call, target);
	point(symbol->body, target);
	return NULL;
}

int latr_symbols_bind(struct latr_symbol *const *const *tables)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, tables) {
		int error = check_shapes(symbol);
		const char *problem;

		if (error)
			return error;
		problem = bind_symbol(symbol);
		symbol->usable = !problem;
		if (problem && !symbol->optional && !(symbol->unless && symbol->unless->usable))
			return latr_fail(-EOPNOTSUPP,
					 "the kernel symbol %s %s; use a kernel that latr was tested on",
					 symbol->name, problem);
	}
	return 0;
}
