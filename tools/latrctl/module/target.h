/* SPDX-License-Identifier: GPL-2.0 */
/* A target is what a rule of a scope names: a cgroup, a process or the whole system. */
#ifndef LATRCTL_MODULE_TARGET_H
#define LATRCTL_MODULE_TARGET_H

#include <stdbool.h>
#include <sys/types.h>

#include "module/pattern.h"

enum target_kind { WHOLE_SYSTEM, CGROUP, PROCESS };

/* A cgroup or a process, with everything below it; or all there is. */
struct target {
	enum target_kind kind;
	const char *cgroup;	/* as in /proc/PID/cgroup */
	pid_t pid;
	bool pattern;		/* whether @cgroup has wildcards, and so may name many */
};

static inline struct cgroup_path path_of(const struct target *target)
{
	return (struct cgroup_path){ target->cgroup, target->pattern };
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

#endif /* LATRCTL_MODULE_TARGET_H */
