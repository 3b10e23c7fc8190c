/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CONFIG_H
#define CONFIG_H

#include "module/scope.h"

/* A number in /sys/kernel/latr, with the module's own range and default. */
struct tunable {
	const char *name;
	unsigned long min, max, normal;
};

#define NR_TUNABLES 3
extern const struct tunable tunables[NR_TUNABLES];

/* What a file asks for. A line number of 0 means that the key is missing. */
struct config {
	const char *path;
	bool enabled;
	struct scope scope;
	unsigned long values[NR_TUNABLES];
	unsigned int enabled_line, features_line, value_lines[NR_TUNABLES];
	size_t path_bytes;
};

/* config.c. Reports every mistake, and then exits if there was one. */
void read_config(struct config *config, const char *path);
const char *quoted_value(const char *value);

/* config_text.c */
char *decode_config(const char *bytes, size_t length, unsigned int *bad_line);
char *next_config_line(char **rest);
char *trim(char *text);

#endif /* CONFIG_H */
