/* SPDX-License-Identifier: GPL-2.0 */
/* Scopes as the module's scope and lease files have them, and the processes in them. */
#ifndef SCOPE_H
#define SCOPE_H

#include <sys/types.h>

#include "util/latrctl.h"

/* The module's limits. */
#define MAX_FEATURES	32
#define MAX_RULES	64
#define MAX_PATH_BYTES	2560

enum target_kind { WHOLE_SYSTEM, CGROUP, PROCESS };

/* A cgroup or a process, with everything below it; or all there is. */
struct target {
	enum target_kind kind;
	const char *cgroup;	/* as in /proc/PID/cgroup */
	pid_t pid;
};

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

/* scope.c */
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

/* target.c */
const char *cgroup_mount(void);
char *normal_cgroup(const char *text);
bool cgroup_exists(const char *cgroup);
struct target parse_cgroup(const char *text);
struct target parse_pid(const char *text);
void require_target(const struct target *target);
bool covers(const struct target *outer, const struct target *inner);
char *describe_target(const struct target *target);

/* What /proc/PID/stat says. */
struct process {
	char name[64];
	pid_t parent;
	double cpu_seconds;	/* with the children that it has waited for */
	double rss_bytes;
};

bool read_process(pid_t pid, struct process *process);

/* lease.c */
bool may_lease(void);
int open_lease(const char *action);
void lock_settings(const char *action);
const char *write_lease(int lease, const struct scope *scope);
const char *lease_trouble(int lease);

/* status.c */
void print_outcome(void);

#endif /* SCOPE_H */
