/* SPDX-License-Identifier: GPL-2.0 */
/* A scope says which features are on, for which targets, and which targets are excluded. */
#ifndef LATRCTL_MODULE_SCOPE_H
#define LATRCTL_MODULE_SCOPE_H

#include <stdbool.h>
#include <stddef.h>

#include "module/target.h"

/* The module's limits. */
#define MAX_FEATURES	32
#define MAX_RULES	64
#define MAX_PATH_BYTES	2560

struct targets {
	size_t count;
	struct target at[MAX_RULES + 1];
};

#define for_each_target(each, list) \
	for (const struct target *each = (list)->at; each < (list)->at + (list)->count; each++)

/* A set of feature names. The one name "default" stands for all that are not opt-in. */
struct features {
	size_t count;
	const char *at[MAX_FEATURES];
};

struct scope {
	struct features features;
	struct targets included, excluded;
};

bool has_feature(const struct features *features, const char *name);
void add_feature(struct features *features, const char *name);
char *join_features(const struct features *features);
char *parse_features(struct features *features, const char *list);
void parse_features_option(struct features *features, const char *list);
struct features features_in_state(const char *state);
void add_target(struct targets *list, const struct target *target);
bool remove_target(struct targets *list, const struct target *target);
const struct target *find_cover(const struct targets *list, const struct target *target);
struct scope read_scope(void);
char *scope_text(const struct scope *scope);

#endif /* LATRCTL_MODULE_SCOPE_H */
