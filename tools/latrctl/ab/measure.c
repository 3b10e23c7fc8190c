// SPDX-License-Identifier: GPL-2.0
/* One run of latrctl ab: a command from start to end, or a fixed period. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ab/experiment.h"
#include "ab/measure.h"
#include "ab/output.h"
#include "ab/service.h"
#include "ab/words.h"
#include "trial/trial.h"
#include "util/util.h"

#define RSS_SECONDS	0.1	/* between two looks at a service's memory */
#define GRACE_SECONDS	2	/* for an interrupted command to clean up */

static sigset_t watched;

struct run {
	pid_t child;		/* 0 for a fixed period */
	int output;
	struct ending ending;
	struct members members;
	double service_rss;
	bool was_stopped;
};

void watch_interruptions(void)
{
	static const int numbers[] = { SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction hang_up;

	sigemptyset(&watched);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&watched, numbers[i]);
	/* Under nohup it is no interruption. */
	if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
		sigaddset(&watched, SIGHUP);
	watch_signals(&watched);
}

/* Seconds, on a clock that never jumps. */
double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Returns a watched signal, or -1 once @deadline has come. Notes an interruption. */
static int await_signal(struct experiment *ab, double deadline)
{
	int number;

	do {
		double left = fmin(fmax(deadline - now(), 0), 1e6);
		struct timespec timeout = { left, (left - floor(left)) * 1e9 };

		number = sigtimedwait(&watched, NULL, &timeout);
	} while (number < 0 && (errno == EINTR || now() < deadline));
	if (number > 0 && number != SIGCHLD && number != SIGCONT)
		ab->interrupted_by = number;
	return number;
}

/* Returns false if we were interrupted. */
bool settle(struct experiment *ab, double seconds)
{
	double deadline = now() + seconds;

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
	double deadline = now() + GRACE_SECONDS;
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

	while (now() < end && !ab->interrupted_by) {
		int number = await_signal(ab, ab->has_service ? fmin(now() + RSS_SECONDS, end) : end);

		run->was_stopped |= number == SIGCONT;
		if (number == SIGCHLD && reap(run->child, &run->ending))
			return;
		if (ab->has_service)
			run->service_rss = fmax(run->service_rss, service_rss_bytes(&run->members));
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
	die(EXIT_FAILED, "%s %s under %s; ab compares only runs that succeed", ab->command[0],
	    WIFEXITED(status) ? text_of("exited with status %d", WEXITSTATUS(status)) :
				text_of("was killed by signal %d", WTERMSIG(status)),
	    side_names[side]);
}

static double look_at_service(const struct experiment *ab, struct run *run)
{
	list_members(&ab->target, &run->members);
	run->service_rss = fmax(run->service_rss, service_rss_bytes(&run->members));
	return service_cpu_seconds(&ab->target, &run->members);
}

static void take_values(struct experiment *ab, enum side side, struct run *run,
			double values[NR_METRICS])
{
	double cpu = ab->has_service ? look_at_service(ab, run) : 0, start;
	struct interrupts before = read_interrupts(), after;
	int number;

	start = now();
	if (ab->command)
		start_command(ab, side, run);
	await_end(ab, run, start);
	values[TIME] = now() - start;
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
