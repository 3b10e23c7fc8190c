// SPDX-License-Identifier: GPL-2.0
/* Cgroups and processes: their names, and which lies in which. */
#include <limits.h>

#include "module/module.h"

const struct target whole_system = { WHOLE_SYSTEM };

/* An option's value, which may also be relative to a working directory in the hierarchy. */
struct target parse_cgroup(const char *text)
{
	const char *real = cgroup_mount() ? realpath(text, NULL) : NULL;
	struct cgroup_path path;
	const char *complaint = read_cgroup_path(real && below(cgroup_mount(), real) ? real : text, &path);

	if (complaint)
		die(EXIT_USAGE, "%s", complaint);
	return (struct target){ CGROUP, .cgroup = path.text, .pattern = path.pattern };
}

/* The ID of a thread stands for its process. */
struct target parse_pid(const char *text)
{
	unsigned long pid = parse_count("a process ID", text, 1);
	const char *process;

	if (pid > INT_MAX)
		die(EXIT_USAGE, "%s is too large for a process ID", text);
	process = read_field(text_of("/proc/%lu/status", pid), "Tgid:");
	return (struct target){ PROCESS, .pid = process ? atoi(process) : (pid_t)pid };
}

bool read_process(pid_t pid, struct process *process)
{
	unsigned long long user, system, child_user, child_system, pages;
	char path[64], *text, *name_start, *name_end;
	bool found;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	text = read_text_file(path, NULL);
	name_start = text ? strchr(text, '(') : NULL;
	name_end = name_start ? strrchr(name_start, ')') : NULL;
	found = name_end &&
		sscanf(name_end, ") %*c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu %llu %llu %llu %*s %*s %*s %*s %*s %*s %llu",
		       &process->parent, &user, &system, &child_user, &child_system, &pages) == 6;
	if (found) {
		*name_end = '\0';
		snprintf(process->name, sizeof(process->name), "%s", name_start + 1);
		process->cpu_seconds = (double)(user + system + child_user + child_system) /
				       sysconf(_SC_CLK_TCK);
		process->rss_bytes = (double)pages * sysconf(_SC_PAGESIZE);
	}
	free(text);
	return found;
}

/* A pattern is for cgroups that come and go, so it need not match any yet. */
void require_target(const struct target *target)
{
	struct process process;

	if (target->kind == PROCESS && !read_process(target->pid, &process))
		die(EXIT_FAILED, "there is no process %d", target->pid);
	if (target->kind == CGROUP && !cgroup_mount())
		die(EXIT_FAILED, "cgroup2 is not mounted; run `mount -t cgroup2 cgroup2 %s`",
		    USUAL_CGROUP_MOUNT);
	if (target->pattern && !find_cgroups(path_of(target)).count)
		notice("note: %s", describe_absence(path_of(target)));
	if (target->kind == CGROUP && !target->pattern && !cgroup_exists(target->cgroup))
		die(EXIT_FAILED, "there is no cgroup %s in %s; /proc/PID/cgroup names that of a process",
		    target->cgroup, cgroup_mount());
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
	struct process process;

	while (pid != ancestor && read_process(pid, &process))
		pid = process.parent;
	return pid == ancestor;
}

/* Whether all of @inner lies in @outer at this moment. */
bool covers(const struct target *outer, const struct target *inner)
{
	char path[64], *cgroup;
	bool inside;

	if (outer->kind == WHOLE_SYSTEM || inner->kind == WHOLE_SYSTEM)
		return outer->kind == WHOLE_SYSTEM;
	if (outer->kind == PROCESS)
		return inner->kind == PROCESS && descends_from(inner->pid, outer->pid);
	if (inner->kind == CGROUP)
		return path_covers(path_of(outer), path_of(inner));

	snprintf(path, sizeof(path), "/proc/%d/cgroup", inner->pid);
	cgroup = read_field(path, "0::");
	inside = cgroup && path_covers(path_of(outer), (struct cgroup_path){ cgroup, false });
	free(cgroup);
	return inside;
}

bool may_overlap(const struct target *a, const struct target *b)
{
	if (a->kind == CGROUP && b->kind == CGROUP)
		return paths_may_overlap(path_of(a), path_of(b));
	return covers(a, b) || covers(b, a);
}

/* The names in it are raw. */
char *describe_target(const struct target *target)
{
	struct process process;

	if (target->kind == WHOLE_SYSTEM)
		return text_of("the whole system");
	if (target->kind == CGROUP)
		return text_of("cgroup %s%s", target->pattern ? "pattern " : "", target->cgroup);
	if (read_process(target->pid, &process))
		return text_of("process %d (%s)", target->pid, process.name);
	return text_of("process %d", target->pid);
}
