// SPDX-License-Identifier: GPL-2.0
/* Cgroups and processes: their names, and which lies in which. */
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module/target.h"
#include "util/arguments.h"
#include "util/buffer.h"
#include "util/output.h"

#define USUAL_MOUNT "/sys/fs/cgroup"

/* Where the cgroup2 hierarchy is mounted, or NULL. */
const char *cgroup_mount(void)
{
	static const char *found;
	struct mntent *mount;
	FILE *mounts = found ? NULL : setmntent("/proc/self/mounts", "r");

	if (!mounts)
		return found;
	while ((mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2") && (!found || !strcmp(mount->mnt_dir, USUAL_MOUNT)))
			found = must(strdup(mount->mnt_dir));
	endmntent(mounts);
	return found;
}

/* What follows @directory in @path, or NULL if @path is not in it. */
static const char *below(const char *directory, const char *path)
{
	size_t length = strcmp(directory, "/") ? strlen(directory) : 0;

	if (strncmp(path, directory, length) || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

/* "/a/b" for a/b, /a//b/ or /sys/fs/cgroup/a/b. NULL if no cgroup can have that path. */
char *normal_cgroup(const char *text)
{
	char *rest = must(strdup(text)), *path = must(calloc(strlen(text) + 2, 1)), *end = path, *name;
	const char *inside;

	if (!*text || strchr(text, '\n'))
		return NULL;
	while ((name = strsep(&rest, "/"))) {
		if (!strcmp(name, ".") || !strcmp(name, ".."))
			return NULL;
		if (*name)
			end += sprintf(end, "/%s", name);
	}
	inside = below(cgroup_mount() ?: USUAL_MOUNT, path) ?: path;
	return must(strdup(*inside ? inside : "/"));
}

bool cgroup_exists(const char *cgroup)
{
	return cgroup_mount() && !access(text_of("%s%s/cgroup.procs", cgroup_mount(), cgroup), F_OK);
}

/* An option's value, which may also be relative to a working directory in the hierarchy. */
struct target parse_cgroup(const char *text)
{
	const char *real = cgroup_mount() ? realpath(text, NULL) : NULL;
	const char *cgroup = normal_cgroup(real && below(cgroup_mount(), real) ? real : text);

	if (!cgroup)
		die(EXIT_USAGE, "'%s' is not a cgroup's path, such as /system.slice/redis.service", text);
	return (struct target){ CGROUP, .cgroup = cgroup };
}

/* The rest of the line of /proc/PID/@name that starts with @key, or NULL. */
static char *process_line(pid_t pid, const char *name, const char *key)
{
	char path[64], *text, *rest, *line, *value = NULL;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	text = read_text_file(path, NULL);
	for (rest = text; !value && (line = strsep(&rest, "\n"));)
		if (!strncmp(line, key, strlen(key)))
			value = must(strdup(line + strlen(key)));
	free(text);
	return value;
}

/* The ID of a thread stands for its process. */
struct target parse_pid(const char *text)
{
	unsigned long pid = parse_count("a process ID", text, 1);
	const char *process;

	if (pid > INT_MAX)
		die(EXIT_USAGE, "%s is too large for a process ID", text);
	process = process_line(pid, "status", "Tgid:");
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

void require_target(const struct target *target)
{
	struct process process;

	if (target->kind == PROCESS && !read_process(target->pid, &process))
		die(EXIT_FAILED, "there is no process %d", target->pid);
	if (target->kind == CGROUP && !cgroup_mount())
		die(EXIT_FAILED, "cgroup2 is not mounted; run `mount -t cgroup2 cgroup2 %s`",
		    USUAL_MOUNT);
	if (target->kind == CGROUP && !cgroup_exists(target->cgroup))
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
	char *cgroup;
	bool inside;

	if (outer->kind == WHOLE_SYSTEM || inner->kind == WHOLE_SYSTEM)
		return outer->kind == WHOLE_SYSTEM;
	if (outer->kind == PROCESS)
		return inner->kind == PROCESS && descends_from(inner->pid, outer->pid);
	if (inner->kind == CGROUP)
		return below(outer->cgroup, inner->cgroup);

	cgroup = process_line(inner->pid, "cgroup", "0::");
	inside = cgroup && below(outer->cgroup, cgroup);
	free(cgroup);
	return inside;
}

/* The names in it are raw. */
char *describe_target(const struct target *target)
{
	struct process process;

	if (target->kind == WHOLE_SYSTEM)
		return text_of("the whole system");
	if (target->kind == CGROUP)
		return text_of("cgroup %s", target->cgroup);
	if (read_process(target->pid, &process))
		return text_of("process %d (%s)", target->pid, process.name);
	return text_of("process %d", target->pid);
}
