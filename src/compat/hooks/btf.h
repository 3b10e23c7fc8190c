/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_COMPAT_BTF_H
#define LATR_COMPAT_BTF_H

#include "compat/hooks/shape.h"

struct btf_type;

bool latr_btf_open(void);
const struct btf_type *latr_btf_next_function(unsigned int *cursor, const char **name);
const char *latr_btf_check_prototype(const struct latr_prototype *ours,
				     const struct btf_type *function);
const char *latr_btf_check_layout(const struct latr_layout *ours);

extern struct latr_symbol *const latr_btf_symbols[];

#endif /* LATR_COMPAT_BTF_H */
