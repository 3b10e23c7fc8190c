// SPDX-License-Identifier: GPL-2.0
/* Choose two CPUs, a directory and a cgroup for the checks. Nothing here changes a setting. */
#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#include "examine/examine.h"

#define CPU_DIRECTORY	"/sys/devices/system/cpu"
#define ROOM_BYTES	(8ULL << 20)
#define SAMPLE_US	100000

/* What counts against a CPU. Each is more than the ticks that it can be idle for in a sample. */
#define SAME_CORE_PENALTY	1000
#define TICKLESS_PENALTY	10000

static cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
static const char *no_files, *no_disk, *no_cgroup, *no_swap;

void require_two_cpus(void)
{
	if (sched_getaffinity(0, sizeof(allowed), allowed))
		die(EXIT_FAILED, "cannot tell which CPUs to use: %s", strerror(errno));
	if (CPU_COUNT_S(sizeof(allowed), allowed) < 2)
		die(EXIT_FAILED, "verify needs two CPUs, as a shootdown goes from one to another, and may use only one; %s",
		    "widen its affinity or cpuset, or use a larger machine");
}

/* @list is as in sysfs: "0-3,8". */
static bool is_listed(const char *list, int cpu)
{
	for (char *end; list && isdigit((unsigned char)*list); list = end + (*end == ',')) {
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

static void add_idle_ticks(long *scores, int sign)
{
	char *text = read_text_file("/proc/stat", NULL), *rest = text, *line;
	unsigned int cpu;
	long idle;

	while ((line = strsep(&rest, "\n")))
		if (!strncmp(line, "cpu", 3) && isdigit((unsigned char)line[3]) &&
		    sscanf(line, "cpu%u %*u %*u %*u %ld", &cpu, &idle) == 2 && cpu < MOST_CPUS)
			scores[cpu] += sign * idle;
	free(text);
}

static void penalise(long *scores, const char *path, long penalty)
{
	char *list = read_text_file(path, NULL);

	for (int cpu = 0; cpu < MOST_CPUS; cpu++)
		scores[cpu] -= is_listed(list, cpu) * penalty;
	free(list);
}

static int best_cpu(const long *scores, int other)
{
	int best = -1;

	for (int cpu = 0; cpu < MOST_CPUS; cpu++)
		if (cpu != other && CPU_ISSET_S(cpu, sizeof(allowed), allowed) &&
		    (best < 0 || scores[cpu] > scores[best]))
			best = cpu;
	return best;
}

/* The idlest two, on different cores. A tickless CPU is set aside for work that must not be disturbed. */
static void choose_cpus(void)
{
	long *scores = must(calloc(MOST_CPUS, sizeof(*scores)));
	int first;

	require_two_cpus();
	add_idle_ticks(scores, -1);
	usleep(SAMPLE_US);
	add_idle_ticks(scores, 1);
	penalise(scores, CPU_DIRECTORY "/nohz_full", TICKLESS_PENALTY);
	first = best_cpu(scores, -1);
	penalise(scores, text_of(CPU_DIRECTORY "/cpu%d/topology/thread_siblings_list", first),
		 SAME_CORE_PENALTY);
	site.cpus[BODY_CPU] = first;
	site.cpus[PEER_CPU] = best_cpu(scores, first);
	free(scores);
}

/* Returns why @path will not do. ramfs does for the checks that write nothing back. */
static const char *try_directory(const char *path)
{
	int file = open(path, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	struct statfs system = {};
	bool on_disk;

	if (file < 0)
		return strerror(errno);
	fstatfs(file, &system);
	close(file);
	on_disk = system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
		  system.f_type == BTRFS_SUPER_MAGIC;
	if (!on_disk && system.f_type != RAMFS_MAGIC)
		return "it is not on ext4, XFS or btrfs";
	if (on_disk && system.f_bavail * system.f_bsize < ROOM_BYTES)
		return "its filesystem has less than 8 MiB free";
	site.directory = path;
	no_files = NULL;
	if (on_disk)
		no_disk = NULL;
	return NULL;
}

static void choose_directory(const char *named)
{
	const char *const usual[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", "." };
	const char *refusal;

	no_disk = "found no directory on ext4, XFS or btrfs to write in; name one with --directory";
	no_files = no_disk;
	if (*named) {
		refusal = try_directory(named);
		if (refusal)
			die(EXIT_FAILED, "cannot keep files in %s: %s; name another --directory", named,
			    refusal);
		no_disk = no_disk ? "there is no disk to write to" : NULL;
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(usual) && no_disk; i++)
		if (usual[i])
			try_directory(usual[i]);
}

/* Ours is a child of the root, and gets only the controllers that the root gives already. */
static const char *try_cgroup(void)
{
	bool complete;

	site.cgroup = text_of("%s/latr-verify", cgroup_mount() ?: USUAL_CGROUP_MOUNT);
	if (!sees_all_cgroups())
		return "the root of cgroup2 is not mounted";
	if (mkdir(site.cgroup, 0755) && errno != EEXIST)
		return text_of("cannot make %s: %s", site.cgroup, strerror(errno));
	complete = !access(text_of("%s/memory.reclaim", site.cgroup), F_OK) &&
		   !access(text_of("%s/memory.swap.max", site.cgroup), F_OK);
	rmdir(site.cgroup);
	return complete ? NULL : "a new cgroup has no memory.reclaim or memory.swap.max";
}

static const char *try_swap(void)
{
	struct sysinfo memory;

	if (sysinfo(&memory) || (unsigned long long)memory.freeswap * memory.mem_unit < ROOM_BYTES)
		return "there is no free swap";
	if (!atoi(read_text_file("/proc/sys/vm/swappiness", NULL) ?: "1"))
		return "vm.swappiness is 0";
	return NULL;
}

void survey_site(const struct request *request)
{
	site.in_use = true;
	choose_cpus();
	choose_directory(request->directory);
	no_cgroup = try_cgroup();
	no_swap = try_swap();
}

/* NULL if it has all of @needs, a set of enum need. */
const char *why_site_lacks(unsigned int needs)
{
	if (needs & FILES && no_files)
		return no_files;
	if (needs & DISK && no_disk)
		return no_disk;
	if (needs & SWAP && no_swap)
		return no_swap;
	return needs & OWN_CGROUP ? no_cgroup : NULL;
}
