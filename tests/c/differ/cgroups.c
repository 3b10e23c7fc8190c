// SPDX-License-Identifier: GPL-2.0
/* The cgroups of a run, and limits for them under which the stock kernel just survives. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "differ.h"

#define PARENT "/sys/fs/cgroup/differ"
/* For the 64 pages that another CPU may have charged ahead, and for what is freed a little late. */
#define SLACK (80 * PAGE)
/* The page tables that steering may add. */
#define STEERING (256 * PAGE)

static int usage_files[CGROUPS], events_file, own_cgroup;

static const char *path_of(int cgroup, const char *file)
{
	static char path[64];

	snprintf(path, sizeof(path), PARENT "/%d/%s", cgroup, file);
	return path;
}

/* This fails if there is nothing to reclaim, which is no matter. */
static void ask_for_reclaim(int cgroup)
{
	int file = must(open(path_of(cgroup, "memory.reclaim"), O_WRONLY), "memory.reclaim");

	if (write(file, "4K", 2) < 0 && errno != EAGAIN)
		err(2, "memory.reclaim");
	close(file);
}

/* Reclaim makes latr forget what it has noted of an earlier cgroup at the same address. */
void make_cgroups(void)
{
	must(mkdir(PARENT, 0755), PARENT);
	put(PARENT "/cgroup.subtree_control", "+memory");
	events_file = must(open(PARENT "/memory.events", O_RDONLY), "memory.events");
	for (int i = 0; i < CGROUPS; i++) {
		must(mkdir(path_of(i, ""), 0755), "mkdir");
		if (plan.memory == TIGHT) {
			put(path_of(i, "memory.swap.max"), "0");
			ask_for_reclaim(i);
		}
		usage_files[i] = must(open(path_of(i, "memory.current"), O_RDONLY), "open");
	}
}

void join_cgroup(int cgroup)
{
	put(path_of(cgroup, "cgroup.procs"), "0");
	own_cgroup = cgroup;
}

static long *present_limits(void)
{
	return run->trace.limits[run->step / plan.scene];
}

/* In a sizing run, note the scene's highest usage. A call that frees what it took calls this first. */
void weigh_cgroups(void)
{
	for (int i = 0; run->sizing && i < CGROUPS; i++) {
		long usage = field_in(usage_files[i], "");

		if (present_limits()[i] < usage)
			present_limits()[i] = usage;
	}
}

/* Turn the usage that a sizing run found into limits. */
void choose_limits(void)
{
	for (int scene = 0; scene <= run->step / plan.scene; scene++) {
		for (int i = 0; i < CGROUPS; i++) {
			long *limit = &run->trace.limits[scene][i];

			if (plan.memory == SWAPPING)
				*limit = *limit * 2 / 3 + 4 * SLACK;
			*limit += SLACK + (plan.builds_heap ? STEERING : 0);
		}
	}
}

void loosen_limits(void)
{
	for (int scene = 0; scene < MOST_TURNS; scene++)
		for (int i = 0; i < CGROUPS; i++)
			run->trace.limits[scene][i] += SLACK + run->trace.limits[scene][i] / 8;
}

/* Before each step. */
void set_limits(void)
{
	char text[32];

	if (plan.memory == ROOMY || run->step % plan.scene)
		return;
	describe("new limits, ");
	spend(2 * CGROUPS);
	weigh_cgroups();
	for (int i = 0; !run->sizing && i < CGROUPS; i++) {
		snprintf(text, sizeof(text), "%ld", present_limits()[i]);
		put(path_of(i, "memory.max"), text);
	}
}

static void count_event(int ending, const char *name)
{
	struct note *count = &run->trace.ending[ending];

	if (!count->value)
		count->step = run->step;
	count->value = field_in(events_file, name);
}

/* After each step, and after the run. */
void count_ooms(void)
{
	if (plan.memory == ROOMY || run->sizing)
		return;
	count_event(OOM_EVENTS, "oom ");
	if (run->trace.ending[OOM_EVENTS].value)
		count_event(OOM_KILLS, "oom_kill ");
}

void kill_cgroups(void)
{
	put(PARENT "/cgroup.kill", "1");
}

void remove_cgroups(void)
{
	for (int i = 0; i < CGROUPS; i++) {
		close(usage_files[i]);
		must(rmdir(path_of(i, "")), "rmdir");
	}
	close(events_file);
	must(rmdir(PARENT), PARENT);
}

/* What the process has so far stays charged to the cgroup that it leaves. */
void change_cgroup(void)
{
	int cgroup = (own_cgroup + between(1, CGROUPS - 1)) % CGROUPS;

	describe("move to cgroup %d", cgroup);
	join_cgroup(cgroup);
	spend(20);
}

void reclaim(void)
{
	int cgroup = below(CGROUPS);

	if (plan.memory == ROOMY)
		return;
	describe("reclaim in cgroup %d", cgroup);
	ask_for_reclaim(cgroup);
	spend(50);
}
