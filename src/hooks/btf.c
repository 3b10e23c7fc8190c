// SPDX-License-Identifier: GPL-2.0
/*
 * Compare our prototypes and layouts with BTF, the description of its own types that a kernel carries.
 *
 * Two types agree if they have the same size, as many levels of pointer, and at the end of
 * those the same structure. A pointer to void agrees with any pointer. Names of parameters
 * are not compared, so two numbers that change places are left to the self-test.
 */
#include "base/latr.h"

#include <linux/btf.h>
#include <linux/ctype.h>

#include "hooks/hook.h"

LATR_IMPORT(bpf_get_btf_vmlinux, struct btf *, void);
LATR_IMPORT(btf_type_by_id, const struct btf_type *, const struct btf *, u32);
LATR_IMPORT(btf_type_skip_modifiers, const struct btf_type *, const struct btf *, u32, u32 *);
LATR_IMPORT(btf_name_by_offset, const char *, const struct btf *, u32);
LATR_IMPORT(btf_find_by_name_kind, s32, const struct btf *, const char *, u8);

static struct latr_symbol *const btf_symbols[] = {
	&latr_symbol(bpf_get_btf_vmlinux),
	&latr_symbol(btf_type_by_id),
	&latr_symbol(btf_type_skip_modifiers),
	&latr_symbol(btf_name_by_offset),
	&latr_symbol(btf_find_by_name_kind),
	NULL
};

/* NULL if the kernel has none, or has rejected its own. */
static const struct btf *btf;

/* The type with this number, without its typedefs and qualifiers. */
static const struct btf_type *plain(u32 id)
{
	return latr_call(btf_type_skip_modifiers)(btf, id, NULL);
}

static const char *name_at(u32 offset)
{
	return latr_call(btf_name_by_offset)(btf, offset) ?: "";
}

static bool begins_with_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	return !strncmp(text, word, length) && !isalnum(text[length]) && text[length] != '_';
}

static bool is_word(const struct latr_item *item)
{
	return begins_with_word(item->text, __stringify(latr_word));
}

static unsigned int size_of(const struct btf_type *type)
{
	return btf_type_is_ptr(type) ? sizeof(void *) : type->size;
}

static bool agrees(const struct latr_item *ours, u32 id)
{
	const char *text = ours->text + str_has_prefix(ours->text, "const "), *star;
	const struct btf_type *type = plain(id);

	if (is_word(ours))
		return size_of(type) <= sizeof(latr_word);
	if (!strchr(text, '*') && begins_with_word(text, "void"))
		return !id;
	if (size_of(type) != ours->size)
		return false;

	for (star = strchr(text, '*'); star; star = strchr(star + 1, '*')) {
		if (!btf_type_is_ptr(type))
			return false;
		type = plain(type->type);
	}
	if (begins_with_word(text, "void"))
		return true;
	if (begins_with_word(text, "struct"))
		return type->name_off && begins_with_word(text + strlen("struct "), name_at(type->name_off));
	/* A number, or a typedef. Those that we point to, such as pmd_t, hide no tag. */
	return !btf_type_is_ptr(type) && !(strchr(text, '*') && btf_type_is_struct(type) && type->name_off);
}

/* What differs between @ours and @function, or NULL. The next call overwrites the text. */
static const char *check_prototype(const struct latr_prototype *ours, const struct btf_type *function)
{
	const struct btf_type *theirs = plain(function->type);
	const struct btf_param *params = (const void *)(theirs + 1);
	const struct latr_item *param = ours->params;
	unsigned int i, nr = btf_type_vlen(theirs);
	static char difference[96];

	if (ours->result.text ? !agrees(&ours->result, theirs->type) :
				size_of(plain(theirs->type)) > sizeof(long))
		return "it has another result";
	if (param->text && !strcmp(param->text, "void"))
		param++;
	for (i = 0; i < nr && param->text; i++, param++) {
		if (!agrees(param, params[i].type)) {
			snprintf(difference, sizeof(difference), "its parameter %u is not `%s`",
				 i + 1, param->text);
			return difference;
		}
	}
	if (param->text && !(is_word(param) && !param[1].text))
		return "it has fewer parameters";
	for (; i < nr; i++)
		if (ours->result.text || i == HOOK_WORDS || size_of(plain(params[i].type)) > sizeof(long))
			return "it has more parameters";
	return NULL;
}

static bool has_member(const struct btf_type *type, const struct latr_item *ours)
{
	const char *name = strrchr(ours->text, ' ') + 1;
	const struct btf_member *member;
	unsigned int i;

	for_each_member(i, type, member)
		if (!strcmp(name_at(member->name_off), name))
			return __btf_member_bit_offset(type, member) == ours->offset * BITS_PER_BYTE &&
			       agrees(ours, member->type);
	return false;
}

/* The declaration of the first member that the kernel does not have where we do, or NULL. */
static const char *check_layout(const struct latr_layout *ours)
{
	s32 id = latr_call(btf_find_by_name_kind)(btf, latr_test_symbol_name(ours->name), BTF_KIND_STRUCT);
	const struct latr_item *member = ours->members;

	while (id > 0 && member->text && has_member(plain(id), member))
		member++;
	return member->text;
}

/* This holds for an optional symbol too: the kernel has it, so its callers need our hook. */
int latr_btf_check(const struct latr_symbol *symbol)
{
	const char *difference = NULL;

	if (!btf || !symbol->matches || !latr_guard(BTF))
		return 0;
	if (symbol->prototype && symbol->description)
		difference = check_prototype(symbol->prototype, symbol->description);
	if (difference)
		return latr_fail(-EOPNOTSUPP,
				 "the kernel's %s() is not as latr expects: %s; use a kernel that latr was tested on",
				 symbol->name, difference);
	difference = symbol->layout ? check_layout(symbol->layout) : NULL;
	if (difference)
		return latr_fail(-EOPNOTSUPP,
				 "in the struct %s that %s() uses, `%s` is not where latr expects it; use a kernel that latr was tested on",
				 symbol->layout->name, symbol->name, difference);
	return 0;
}

void latr_btf_want(void)
{
	struct latr_symbol *symbol;

	latr_for_each_symbol(symbol, IS_ENABLED(CONFIG_DEBUG_INFO_BTF) ? btf_symbols : NULL)
		latr_symbol_want(symbol);
}

static int open_btf(void)
{
	struct latr_symbol *symbol;
	int error = 0;

	if (!IS_ENABLED(CONFIG_DEBUG_INFO_BTF))
		return 0;
	latr_for_each_symbol(symbol, btf_symbols)
		error = error ?: latr_symbol_bind(symbol);
	btf = error ? NULL : latr_call(bpf_get_btf_vmlinux)();
	if (IS_ERR(btf))
		btf = NULL;
	return error;
}

/* Give each wanted function its entry in the kernel's BTF. */
int latr_btf_describe_all(void)
{
	const struct btf_type *type;
	struct latr_symbol *symbol;
	int error = open_btf();
	u32 id;

	if (!btf) {
		if (!error)
			pr_notice("cannot check any prototype, as this kernel has no BTF\n");
		return error;
	}
	for (id = 1; (type = latr_call(btf_type_by_id)(btf, id)); id++)
		if (btf_type_is_func(type))
			latr_symbols_describe(name_at(type->name_off), type);

	list_for_each_entry(symbol, &latr_wanted_symbols, node) {
		/* The tool that makes BTF leaves out a few functions. That says nothing against them. */
		if (symbol->prototype && symbol->matches && !symbol->description && !strchr(symbol->name, '.'))
			pr_notice("cannot check %s, which is not in the kernel's BTF\n", symbol->name);
		/* A feature names only its first mismatch. This puts them all in the log. */
		latr_btf_check(symbol);
	}
	return 0;
}
