// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: crowd weigh|share PROCESSES THREADS MAPPINGS HABIT...
 *
 * Start an ordinary user's greedy processes on two CPUs, and print a line of
 * figures for each habit: the most that latr kept, or how a modest process
 * fared. This supervisor stays root.
 */
#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "crowd.h"

#define WEIGHINGS	10
#define MAX(a, b)	((a) > (b) ? (a) : (b))

static int processes;
static atomic_bool stopping;

/* In KiB: by latr's gauges, by the cgroup's charge, and by the whole machine's free memory. */
struct weight {
	long gauges, cgroup, machine;
};

static struct weight in_use(void)
{
	struct weight weight;

	put("/proc/sys/vm/stat_refresh", "1");
	weight.gauges = (sum_after(LATR "stats/held_bytes", "") +
			 sum_after(LATR "stats/retained_bytes", "")) / 1024;
	weight.cgroup = sum_after(CGROUP "memory.current", "") / 1024;
	/* MemFree leaves out the free pages on each CPU's own lists. */
	weight.machine = -sum_after("/proc/meminfo", "MemFree:") -
			 sum_after("/proc/zoneinfo", "count:") * (long)PAGE / 1024;
	return weight;
}

/* Page tables and records are freed after a grace period. */
static void wait_for_rcu(void)
{
	MUST(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0));
	MUST(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0));
}

/* What comes free when latr lets go, while the crowd stands still, is what it kept. */
static void weigh_once(struct weight *most)
{
	struct weight before, after;

	wait_for_rcu();
	before = in_use();
	put(LATR "deadline_ms", "10000");
	wait_for_rcu();
	after = in_use();
	most->gauges = MAX(most->gauges, before.gauges);
	most->cgroup = MAX(most->cgroup, before.cgroup - after.cgroup);
	most->machine = MAX(most->machine, before.machine - after.machine);
}

/* Purged pages go within half a second, and a weighing may come too late to see them. */
static void *watch_gauges(void *peak)
{
	for (; !stopping; usleep(10000)) {
		long held = sum_after(LATR "stats/held_bytes", "") / 1024;
		long retained = sum_after(LATR "stats/retained_bytes", "") / 1024;

		*(long *)peak = MAX(*(long *)peak, MAX(held, retained));
	}
	return NULL;
}

static pthread_t start(void *(*function)(void *), const void *argument)
{
	pthread_t thread;

	stopping = false;
	if (pthread_create(&thread, NULL, function, (void *)argument))
		errx(1, "cannot start a thread");
	return thread;
}

static void stop(pthread_t thread)
{
	stopping = true;
	pthread_join(thread, NULL);
}

static void weigh(const struct habit *habit)
{
	struct weight most = {};
	long peak = 0;
	pthread_t watcher = start(watch_gauges, &peak);

	put(LATR "deadline_ms", "10000");
	for (int process = 0; process < processes; process++) {
		take_turn(process, habit);
		if ((process + 1) % MAX(processes / WEIGHINGS, 2) == 0)
			weigh_once(&most);
	}
	stop(watcher);
	printf("gauges=%ld cgroup=%ld machine=%ld\n", MAX(most.gauges, peak), most.cgroup, most.machine);
}

/* In KiB. The kernel's own part of this is the same with latr off. */
static long uncharged_slab(void)
{
	wait_for_rcu();
	put("/proc/sys/vm/stat_refresh", "1");
	return sum_after("/proc/meminfo", "SUnreclaim:") -
	       sum_after(CGROUP "memory.stat", "slab_unreclaimable") / 1024;
}

static void *keep_going(void *habit)
{
	for (int turn = 0; !stopping; turn++)
		take_turn(turn % processes, habit);
	return NULL;
}

static bool has_states(pid_t process)
{
	char key[32];

	snprintf(key, sizeof(key), "pid=%d range=", process);
	/* A range that mmap() chose starts with the digit 7. */
	return sum_after("/sys/kernel/debug/latr/rings", key);
}

static void share(const struct habit *habit)
{
	pthread_t driver = start(keep_going, habit);
	pid_t modest = MUST(fork());
	int status;

	if (!modest)
		be_modest();
	if (waitpid(modest, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
		errx(1, "the modest process failed");
	for (int looks = 0; looks < 50 && has_states(modest); looks++)
		usleep(100000);
	printf("left_pending=%d\n", has_states(modest));
	stop(driver);
	kill(modest, SIGKILL);
	waitpid(modest, NULL, 0);
}

static void member_ended(int signal, siginfo_t *child, void *context)
{
	(void)signal;
	(void)context;
	if (child->si_code != CLD_KILLED || child->si_status != SIGKILL || !stopping)
		_exit(1);
}

int main(int argc, char **argv)
{
	struct sigaction on_child = {
		.sa_sigaction = member_ended, .sa_flags = SA_SIGINFO | SA_NOCLDSTOP | SA_RESTART
	};
	long slab = uncharged_slab();

	if (argc < 6)
		errx(2, "usage: crowd weigh|share PROCESSES THREADS MAPPINGS HABIT...");
	sigaction(SIGCHLD, &on_child, NULL);
	set_policy(SCHED_FIFO);
	processes = atoi(argv[2]);
	gather(processes, atoi(argv[3]), atoi(argv[4]));
	for (char **name = argv + 5; *name; name++) {
		printf("%s ", *name);
		fflush(stdout);
		(strcmp(argv[1], "weigh") ? share : weigh)(find_habit(*name));
	}
	printf("slab uncharged=%ld\n", uncharged_slab() - slab);
	return 0;
}
