/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The module as an operator sees it: its files, its scope, and the cgroups and processes that a
 * scope names. Strings and lists that these functions return last until exit.
 */
#ifndef LATRCTL_MODULE_H
#define LATRCTL_MODULE_H

#include "util/util.h"

/* sysfs.c. Paths are relative to /sys/kernel/latr, and every failure exits. */

/* One line of a sysfs file. */
struct value {
	char text[512];
};

bool module_loaded(void);
void require_module(void);
struct value sysfs_read(const char *format, ...) PRINTF_LIKE(1);
char *sysfs_read_all(const char *name);
unsigned long long sysfs_number(const char *directory, const char *name);
void sysfs_write(const char *path, const char *text, const char *action);
char **sysfs_list(const char *directory);

/* A file in /sys/kernel/latr, with its range and default. It takes a number, or one of two @words. */
struct tunable {
	const char *name;
	unsigned long min, max, normal;
	const char *words[2];
};

#define NR_TUNABLES 4
#define POLICY_TUNABLE (&tunables[NR_TUNABLES - 1])
extern const struct tunable tunables[NR_TUNABLES];

const char *tunable_text(const struct tunable *tunable, unsigned long value);

/* counters.c */

/* A list of these ends with one that has no name. */
struct counter {
	const char *name;
	unsigned long long total;
	unsigned long long shown;	/* the rise since the sample before, or a gauge's value */
};

bool is_gauge(const char *name);
struct counter *list_counters(void);
void sample_counters(struct counter *counters);
const char *describe_counter(const char *name);

/* The main counters of one cgroup rule. Every rule has the same. */
struct rule_counters {
	const char *rule, *cgroup;	/* "include" or "exclude", and its path or pattern */
	struct counter counters[16];
};

/* Ends with one that has no rule. What is shown is the rise since @before, which may be NULL. */
struct rule_counters *sample_rules(const struct rule_counters *before);

/* Counters whose names start alike. They make one @metric of Prometheus's, with the rest as a label. */
struct family {
	const char *prefix, *metric, *help;
};

/* This list ends with one that has no prefix. */
extern const struct family families[];

const struct family *family_of(const char *name);

/* off_switch.c */

bool booted_with_latr_off(void);

/* pattern.c, which does not look at the machine */

/* "/" or "/a/b", as in /proc/PID/cgroup. Wildcards count in it only if it is a @pattern. */
struct cgroup_path {
	const char *text;
	bool pattern;
};

bool has_wildcard(const char *text);
const char *pattern_flaw(const char *text);
bool name_fits(const char *wanted, bool pattern, const char *name);
bool path_covers(struct cgroup_path outer, struct cgroup_path inner);
bool paths_may_overlap(struct cgroup_path a, struct cgroup_path b);

/* cgroups.c: those that the machine has now */

#define USUAL_CGROUP_MOUNT "/sys/fs/cgroup"

struct cgroups {
	size_t count;
	char **at;
};

const char *cgroup_mount(void);
bool sees_all_cgroups(void);
bool cgroup_exists(const char *cgroup);
struct cgroups find_cgroups(struct cgroup_path path);
const char *find_similar_cgroup(const char *path);
size_t count_processes(const char *cgroup);
bool is_service(const char *cgroup);

/* spelling.c */

size_t quote_at(const char *text);
char *closing_quote(char *opening);
const char *below(const char *directory, const char *path);
const char *read_cgroup_path(const char *text, struct cgroup_path *path);
char *describe_absence(struct cgroup_path path);

/* target.c. A target is what a rule of a scope names. */

enum target_kind { WHOLE_SYSTEM, CGROUP, PROCESS };

/* A cgroup or a process, with everything below it; or all there is. */
struct target {
	enum target_kind kind;
	const char *cgroup;	/* as in /proc/PID/cgroup */
	pid_t pid;
	bool pattern;		/* whether @cgroup has wildcards, and so may name many */
	/* A section is an included cgroup with either of these, in place of its scope's. */
	const char *features;	/* "default", and any opt-in ones after commas */
	const char *policy;
};

extern const struct target whole_system;

static inline struct cgroup_path path_of(const struct target *target)
{
	return (struct cgroup_path){ target->cgroup, target->pattern };
}

static inline bool is_section(const struct target *target)
{
	return target->features || target->policy;
}

struct target parse_cgroup(const char *text);
struct target parse_pid(const char *text);
void require_target(const struct target *target);
bool covers(const struct target *outer, const struct target *inner);
bool may_overlap(const struct target *a, const struct target *b);
char *describe_target(const struct target *target);

/* What /proc/PID/stat says. */
struct process {
	char name[64];
	pid_t parent;
	double cpu_seconds;	/* with the children that it has waited for */
	double rss_bytes;
};

bool read_process(pid_t pid, struct process *process);

/* scope.c. A scope says which features are on, for which targets, and which are excluded. */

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
	const char *policy;	/* in place of the tunable, or NULL */
	struct targets included, excluded;
};

bool is_opt_in(const char *name);
bool has_feature(const struct features *features, const char *name);
void add_feature(struct features *features, const char *name);
char *join_features(const struct features *features);
char *parse_features(struct features *features, const char *list);
void parse_features_option(struct features *features, const char *list);
struct features features_in_state(const char *state);
struct features supported_features(void);
const char *feature_reason(const char *name);
struct target *find_target(struct targets *list, const struct target *target);
struct target *add_target(struct targets *list, const struct target *target);
bool remove_target(struct targets *list, const struct target *target);
const struct target *find_cover(const struct targets *list, const struct target *target);
void add_to_section(struct target *section, const char *feature);
char *section_text(const struct target *section);
bool opts_in(const struct scope *scope, const struct target *target, const char *feature);
struct scope read_scope(void);
char *scope_text(const struct scope *scope);

/* lease.c. A lease is a scope that the module ends when its file is closed. */

bool may_lease(void);
int open_lease(const char *action);
void lock_settings(const char *action);
const char *write_lease(int lease, const struct scope *scope);
const char *lease_trouble(int lease);

#endif /* LATRCTL_MODULE_H */
