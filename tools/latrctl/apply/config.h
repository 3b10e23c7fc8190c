/* SPDX-License-Identifier: GPL-2.0 */
/* The configuration file. */
#ifndef LATRCTL_CONFIG_H
#define LATRCTL_CONFIG_H

#include "module/module.h"

struct section {
	struct target target;
	unsigned int line, features_line, policy_line;
};

/* What a file asks for. A line number of 0 means that the key is missing. */
struct config {
	const char *path;
	bool enabled;
	struct scope scope;
	unsigned long values[NR_TUNABLES];
	unsigned int enabled_line, features_line, value_lines[NR_TUNABLES];
	size_t path_bytes;

	/* Each starts with `[PATH]`. The last is the one being read. */
	struct section sections[MAX_RULES + 1];
	size_t nr_sections;
};

/* config.c */
void read_config(struct config *config, const char *path);
const char *quoted_value(const char *value);

/* text.c */
char *load_config_text(const char *path);
char *trim(char *text);

#endif /* LATRCTL_CONFIG_H */
