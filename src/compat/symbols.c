// SPDX-License-Identifier: GPL-2.0
/* Find the kernel's unexported symbols, and refuse those that are not what we take them for. */
#include "base/latr.h"

#include <linux/hashtable.h>
#include <linux/kprobes.h>
#include <linux/string.h>
#include <linux/stringhash.h>

#include "compat/compat.h"
#include "compat/symbols.h"

LATR_STATIC_CALL(kallsyms_on_each_symbol, int, int (*)(LATR_KALLSYMS_PARAMS), void *);

LIST_HEAD(latr_wanted_symbols);
static DEFINE_HASHTABLE(by_name, 10);

/* The hash of a name, without the suffix that the compiler gives to a copy of a function. */
static u32 stem_hash(const char *name)
{
	return full_name_hash(NULL, name, strchrnul(name, '.') - name);
}

/* Add @symbol to those that latr_symbols_find() looks for. Several parts may want one. */
void latr_symbol_want(struct latr_symbol *symbol)
{
	if (symbol->node.next)
		return;
	if (symbol->prototype)
		symbol->name = latr_test_symbol_name(symbol->name);
	list_add(&symbol->node, &latr_wanted_symbols);
	hash_add(by_name, &symbol->namesakes, stem_hash(symbol->name));
}

/* Give each wanted function with this @name its entry in the kernel's BTF. */
void latr_symbols_describe(const char *name, const struct btf_type *description)
{
	struct latr_symbol *symbol;

	hash_for_each_possible(by_name, symbol, namesakes, stem_hash(name))
		if (!strcmp(symbol->name, name))
			symbol->description = description;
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

void latr_site_point(struct latr_site site, unsigned long target)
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
	latr_site_point((struct latr_site)LATR_SITE(kallsyms_on_each_symbol), (unsigned long)probe.addr);
	latr_call(kallsyms_on_each_symbol)(match_symbol, NULL);
	return 0;
}

/* Why we cannot rely on what latr_symbols_find() has found for @symbol, or NULL. */
const char *latr_symbol_flaw(const struct latr_symbol *symbol)
{
	/* A clone is private to its source file. Callers in other files enter the original. */
	if (symbol->cloned && (symbol->called_locally || !symbol->matches))
		return "was cloned by the compiler";
	if (!symbol->matches)
		return "is missing";
	return symbol->matches > 1 ? "is not unique" : NULL;
}

/* Note whether @symbol is usable. Fails if it has a @flaw, and latr cannot do without it. */
int latr_symbol_conclude(struct latr_symbol *symbol, const char *flaw)
{
	symbol->usable = !flaw;
	if (!flaw || symbol->optional || latr_symbol_has_stand_in(symbol))
		return 0;
	return latr_fail(-EOPNOTSUPP, "the kernel symbol %s %s; use a kernel that latr was tested on",
			 symbol->name, flaw);
}

/* Make a symbol that is called or read ready for use. */
int latr_symbol_bind(struct latr_symbol *symbol)
{
	const char *flaw = latr_symbol_flaw(symbol);

	if (!flaw)
		latr_site_point(symbol->call, symbol->address);
	return latr_symbol_conclude(symbol, flaw);
}
