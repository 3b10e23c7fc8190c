// SPDX-License-Identifier: GPL-2.0
/* The CPU time and memory of something that runs already: a cgroup, a process tree, or all. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ab/service.h"
#include "module/module.h"

/* Kernel threads and zombies, which have no memory, are left out. So are we. */
void list_members(const struct target *target, struct members *members)
{
	DIR *directory = opendir("/proc");
	struct dirent *entry;

	if (!directory)
		die(EXIT_FAILED, "cannot list /proc: %s", strerror(errno));
	members->count = 0;
	while ((entry = readdir(directory))) {
		struct target candidate = { PROCESS, .pid = atoi(entry->d_name) };
		struct process process;

		if (!candidate.pid || candidate.pid == getpid() || !read_process(candidate.pid, &process) ||
		    !process.rss_bytes || !covers(target, &candidate))
			continue;
		members->pids = must(reallocarray(members->pids, members->count + 1, sizeof(pid_t)));
		members->pids[members->count++] = candidate.pid;
	}
	closedir(directory);
	if (!members->count)
		die(EXIT_FAILED, "nothing is running in %s, so there is nothing to measure",
		    describe_target(target));
}

static struct process sum_of(const struct members *members)
{
	struct process sum = {}, process;

	for (size_t i = 0; i < members->count; i++) {
		if (read_process(members->pids[i], &process)) {
			sum.cpu_seconds += process.cpu_seconds;
			sum.rss_bytes += process.rss_bytes;
		}
	}
	return sum;
}

double service_rss_bytes(const struct members *members)
{
	return sum_of(members).rss_bytes;
}

static double cgroup_cpu_seconds(const char *cgroup)
{
	char *path = text_of("%s%s/cpu.stat", cgroup_mount(), cgroup);
	char *text = read_text_file(path, NULL);
	double microseconds;

	if (!text || sscanf(text, "usage_usec %lf", &microseconds) != 1)
		die(EXIT_FAILED, "cannot read the CPU time in %s", path);
	free(text);
	free(path);
	return microseconds / 1e6;
}

static double system_cpu_seconds(void)
{
	char *text = read_text_file("/proc/stat", NULL);
	double user, nice, system, irq, softirq;

	if (!text || sscanf(text, "cpu %lf %lf %lf %*f %*f %lf %lf", &user, &nice, &system, &irq,
			    &softirq) != 5)
		die(EXIT_FAILED, "cannot read the CPU time in /proc/stat");
	free(text);
	return (user + nice + system + irq + softirq) / sysconf(_SC_CLK_TCK);
}

double service_cpu_seconds(const struct target *target, const struct members *members)
{
	if (target->kind == CGROUP && !target->pattern)
		return cgroup_cpu_seconds(target->cgroup);
	return target->kind == WHOLE_SYSTEM ? system_cpu_seconds() : sum_of(members).cpu_seconds;
}
