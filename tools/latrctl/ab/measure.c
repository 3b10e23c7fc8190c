// SPDX-License-Identifier: GPL-2.0
/* One run of latrctl ab: a command from start to end, or a fixed period of a running service. */
#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "ab/ab.h"

#define RSS_SECONDS	0.1	/* between two looks at a service's memory */
#define GRACE_SECONDS	2	/* for an interrupted command to clean up */

static sigset_t watched;

/* The processes of a running service. */
struct members {
	pid_t *pids;
	size_t count;
};

struct run {
	pid_t child;		/* 0 for a fixed period */
	int output;
	struct ending ending;
	struct members members;
	double service_rss;
	bool was_stopped;
};

/* Kernel threads and zombies, which have no memory, are left out. So are we. */
static void list_members(const struct target *target, struct members *members)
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

static double service_cpu_seconds(const struct target *target, const struct members *members)
{
	if (target->kind == CGROUP && !target->pattern)
		return cgroup_cpu_seconds(target->cgroup);
	return target->kind == WHOLE_SYSTEM ? system_cpu_seconds() : sum_of(members).cpu_seconds;
}

void watch_interruptions(void)
{
	static const int numbers[] = { SIGALRM, SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction hang_up;

	sigemptyset(&watched);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&watched, numbers[i]);
	/* Under nohup it is no interruption. */
	if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
		sigaddset(&watched, SIGHUP);
	watch_signals(&watched);
}

/* Returns a watched signal, or -1 once @deadline has come. Notes an interruption. */
static int await_signal(struct experiment *ab, double deadline)
{
	int number;

	do {
		struct timespec timeout = timespec_of(fmin(fmax(deadline - monotonic_seconds(), 0), 1e6));

		number = sigtimedwait(&watched, NULL, &timeout);
	} while (number < 0 && (errno == EINTR || monotonic_seconds() < deadline));
	if (number > 0 && number != SIGCHLD && number != SIGCONT)
		ab->interrupted_by = number;
	return number;
}

/* Returns false if we were interrupted. */
bool settle(struct experiment *ab, double seconds)
{
	double deadline = monotonic_seconds() + seconds;

	while (await_signal(ab, deadline) > 0 && !ab->interrupted_by)
		;
	return !ab->interrupted_by;
}

/* In a session of its own, it can be ended with all its children, and cannot wait for a terminal. */
static void start_command(const struct experiment *ab, enum side side, struct run *run)
{
	int nothing;

	run->child = fork_child();
	if (run->child)
		return;
	setsid();
	/* A bare initramfs has no /dev/null, but an empty file does as well. */
	nothing = open("/dev/null", O_RDWR);
	dup2(nothing < 0 ? memfd_create("empty", MFD_CLOEXEC) : nothing, STDIN_FILENO);
	dup2(nothing < 0 || ab->nr_outputs ? run->output : nothing, STDOUT_FILENO);
	dup2(run->output, STDERR_FILENO);
	if (nothing > STDERR_FILENO)
		close(nothing);
	if (side == LATR)
		set_trial_environment(&ab->trial);
	execute(ab->command);
}

static void end_command(struct experiment *ab, struct run *run)
{
	double deadline = monotonic_seconds() + GRACE_SECONDS;
	bool ended = false;

	/* It may not have made its own group yet. */
	if (kill(-run->child, SIGTERM))
		kill(run->child, SIGTERM);
	do
		ended |= reap(run->child, &run->ending);
	while (!(ended && kill(-run->child, 0)) && await_signal(ab, deadline) == SIGCHLD);
	kill(-run->child, SIGKILL);
	while (waitpid(-run->child, NULL, 0) > 0)
		;
}

static void await_end(struct experiment *ab, struct run *run, double start)
{
	double end = run->child ? INFINITY : start + ab->period;

	while (monotonic_seconds() < end && !ab->interrupted_by) {
		double next_look = ab->has_service ? monotonic_seconds() + RSS_SECONDS : end;
		int number = await_signal(ab, fmin(next_look, end));

		run->was_stopped |= number == SIGCONT;
		if (number == SIGCHLD && reap(run->child, &run->ending))
			return;
		if (ab->has_service)
			run->service_rss = fmax(run->service_rss, sum_of(&run->members).rss_bytes);
	}
	if (run->child)
		end_command(ab, run);
}

static void require_success(const struct experiment *ab, enum side side, const struct run *run)
{
	int status = run->ending.status;

	if (!status)
		return;
	show_end_of_output(run->output);
	die(EXIT_FAILED, "%s %s under %s; only runs that succeed can be compared", ab->command[0],
	    WIFEXITED(status) ? text_of("exited with status %d", WEXITSTATUS(status)) :
				text_of("was killed by signal %d", WTERMSIG(status)),
	    side == LATR && ab->name ? ab->name : side_names[side]);
}

static double look_at_service(const struct experiment *ab, struct run *run)
{
	list_members(&ab->target, &run->members);
	run->service_rss = fmax(run->service_rss, sum_of(&run->members).rss_bytes);
	return service_cpu_seconds(&ab->target, &run->members);
}

static void take_values(struct experiment *ab, enum side side, struct run *run,
			double values[NR_METRICS])
{
	double cpu = ab->has_service ? look_at_service(ab, run) : 0, start;
	struct interrupts before = read_interrupts(), after;
	int number;

	start = monotonic_seconds();
	if (ab->command)
		start_command(ab, side, run);
	await_end(ab, run, start);
	values[TIME] = monotonic_seconds() - start;
	after = read_interrupts();
	values[IPIS] = interrupts_between(&before, &after, CALL_ROW);
	values[SHOOTDOWNS] = interrupts_between(&before, &after, TLB_ROW);
	free(before.at);
	free(after.at);
	/* SIGCHLD overtakes the other signals that came while we were stopped. */
	while ((number = await_signal(ab, 0)) > 0)
		run->was_stopped |= number == SIGCONT;
	if (ab->interrupted_by)
		return;

	require_success(ab, side, run);
	values[CPU] = ab->has_service ? look_at_service(ab, run) - cpu : run->ending.cpu_seconds;
	values[PEAK_RSS] = ab->has_service ? run->service_rss : run->ending.peak_rss_bytes;
	for (int id = 0; id < ab->nr_outputs; id++)
		values[id] = metric_in_output(&ab->metrics[id], run->output);
}

/* Returns false if we were interrupted. */
bool measure(struct experiment *ab, enum side side, double values[NR_METRICS])
{
	for (;;) {
		struct run run = { .output = memfd_create("output", MFD_CLOEXEC) };

		/* Its processes share the file's offset, and must not overwrite each other. */
		if (run.output < 0 || fcntl(run.output, F_SETFL, O_APPEND))
			die(EXIT_FAILED, "cannot keep the command's output: %s", strerror(errno));
		take_values(ab, side, &run, values);
		close(run.output);
		free(run.members.pids);
		if (ab->interrupted_by || !run.was_stopped)
			return !ab->interrupted_by;
		notice("latrctl was stopped during that run, so it is repeated");
	}
}
