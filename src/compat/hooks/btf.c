// SPDX-License-Identifier: GPL-2.0
/*
 * Compare a shape (see shape.h) with BTF, the description of its own types that a kernel carries.
 *
 * Two types agree if they have the same size, as many levels of pointer, and at the end of
 * those the same structure. A pointer to void agrees with any pointer. Names of parameters
 * are not compared, so two numbers that change places are left to the self-test.
 */
#include "base/latr.h"

#include <linux/btf.h>
#include <linux/ctype.h>

#include "compat/hooks/btf.h"
#include "compat/hooks/symbols.h"

/* The most words that a prelude passes on. */
#define MOST_PARAMS 7

LATR_IMPORT(bpf_get_btf_vmlinux, struct btf *, void);
LATR_IMPORT(btf_type_by_id, const struct btf_type *, const struct btf *, u32);
LATR_IMPORT(btf_type_skip_modifiers, const struct btf_type *, const struct btf *, u32, u32 *);
LATR_IMPORT(btf_name_by_offset, const char *, const struct btf *, u32);
LATR_IMPORT(btf_find_by_name_kind, s32, const struct btf *, const char *, u8);

struct latr_symbol *const latr_btf_symbols[] = {
	&latr_symbol(bpf_get_btf_vmlinux),
	&latr_symbol(btf_type_by_id),
	&latr_symbol(btf_type_skip_modifiers),
	&latr_symbol(btf_name_by_offset),
	&latr_symbol(btf_find_by_name_kind),
	NULL
};

static const struct btf *btf;

/* Returns false if the kernel has rejected its own BTF. */
bool latr_btf_open(void)
{
	btf = latr_call(bpf_get_btf_vmlinux)();
	return !IS_ERR_OR_NULL(btf);
}

/* The type with this number, without its typedefs and qualifiers. */
static const struct btf_type *plain(u32 id)
{
	return latr_call(btf_type_skip_modifiers)(btf, id, NULL);
}

static const char *name_at(u32 offset)
{
	return latr_call(btf_name_by_offset)(btf, offset) ?: "";
}

/* Each function in turn, from a @cursor of 0, and then NULL. */
const struct btf_type *latr_btf_next_function(unsigned int *cursor, const char **name)
{
	const struct btf_type *type;

	do
		type = latr_call(btf_type_by_id)(btf, ++*cursor);
	while (type && !btf_type_is_func(type));
	if (type)
		*name = name_at(type->name_off);
	return type;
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
const char *latr_btf_check_prototype(const struct latr_prototype *ours,
				     const struct btf_type *function)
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
		if (ours->result.text || i == MOST_PARAMS || size_of(plain(params[i].type)) > sizeof(long))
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
const char *latr_btf_check_layout(const struct latr_layout *ours)
{
	s32 id = latr_call(btf_find_by_name_kind)(btf, latr_test_symbol_name(ours->name), BTF_KIND_STRUCT);
	const struct latr_item *member = ours->members;

	while (id > 0 && member->text && has_member(plain(id), member))
		member++;
	return member->text;
}
