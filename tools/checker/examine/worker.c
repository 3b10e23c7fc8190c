// SPDX-License-Identifier: GPL-2.0
/*
 * Run one check or probe in a worker: a new process of this very program, so that it has a fresh
 * address space. A worker leads a process group, which ends with it. It leaves its reason, or a
 * probe's numbers, on stderr.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "examine/examine.h"

#define LIMIT_SECONDS		20
#define EMULATED_LIMIT_SECONDS	90
#define LOOK_NS			50000000
#define USUAL_STACK_BYTES	(8 << 20)

int ending_signal;
static sigset_t awaited;
static int limit_seconds;

double seconds_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* Children inherit it. With these in place of temporary files, nothing is left however we end. */
int new_memory_file(void)
{
	int file = memfd_create("verify", 0);

	if (file < 0)
		die(EXIT_FAILED, "cannot make a file in memory: %s", strerror(errno));
	return file;
}

/* Ctrl-Z waits until we exit: a stopped verify would keep the settings changed and locked. */
void prepare_for_workers(void)
{
	struct sigaction hang_up;
	sigset_t blocked;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	sigaddset(&awaited, SIGINT);
	sigaddset(&awaited, SIGTERM);
	/* nohup ignores it. */
	if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
		sigaddset(&awaited, SIGHUP);
	blocked = awaited;
	sigaddset(&blocked, SIGTSTP);
	watch_signals(&blocked);
	limit_seconds = is_emulated() ? EMULATED_LIMIT_SECONDS : LIMIT_SECONDS;
}

static _Noreturn void become_worker(const char *name, int output)
{
	struct rlimit stack;

	setpgid(0, 0);
	dup2(output, STDERR_FILENO);
	/* The checks wait for children of their own. */
	signal(SIGCHLD, SIG_DFL);
	/* The limit decides where mappings go, and how near to the stack latr may be lazy. */
	getrlimit(RLIMIT_STACK, &stack);
	stack.rlim_cur = stack.rlim_max < USUAL_STACK_BYTES ? stack.rlim_max : USUAL_STACK_BYTES;
	setrlimit(RLIMIT_STACK, &stack);
	execl("/proc/self/exe", WORKER_NAME, name, text_of("%d", site.cpus[BODY_CPU]),
	      text_of("%d", site.cpus[PEER_CPU]), site.directory, site.cgroup, NULL);
	fprintf(stderr, "cannot run /proc/self/exe: %s", strerror(errno));
	_exit(NOT_SHOWN);
}

/* The other side of become_worker(). */
void be_worker(int argc, char **argv)
{
	if (argc != 6)
		die(EXIT_USAGE, "only `latrctl verify` starts " WORKER_NAME);
	site = (struct site){ { atoi(argv[2]), atoi(argv[3]) }, argv[4], argv[5], .in_use = true };
	run_if_probe(argv[1]);
	run_test(argv[1]);
}

/* Its zombie stays, so that nobody else gets the ID of its group meanwhile. */
static bool has_ended(pid_t worker)
{
	siginfo_t info = {};

	waitid(P_PID, worker, &info, WEXITED | WNOHANG | WNOWAIT);
	return info.si_pid;
}

/* Returns whether the worker ended by itself, in a run that goes on. */
static bool await(pid_t worker, struct work *work)
{
	double end = seconds_now() + limit_seconds;

	for (;;) {
		int number = sigtimedwait(&awaited, NULL, &(struct timespec){ .tv_nsec = LOOK_NS });
		bool ended = has_ended(worker);
		const char *trouble = session_trouble();

		if (number > 0 && number != SIGCHLD) {
			ending_signal = number;
			trouble = text_of("it was interrupted by a signal (%s)", strsignal(number));
		}
		if (trouble) {
			tell(RUN_CUT_SHORT, 0, 0, 0, trouble);
			return false;
		}
		work->timed_out = !ended && seconds_now() > end;
		if (ended || work->timed_out)
			return ended;
	}
}

/* We adopt the worker's orphans, so nothing of it is left afterwards. Returns its wait status. */
static int collect(pid_t worker)
{
	int status = 0;

	kill(-worker, SIGKILL);
	waitpid(worker, &status, 0);
	while (waitpid(-worker, NULL, 0) > 0)
		;
	note_worker(0);
	return status;
}

static void read_verdict(struct work *work, int status, int output)
{
	if (WIFSIGNALED(status)) {
		work->verdict = BROKEN;
		snprintf(work->text, sizeof(work->text), "its process died of a signal (%s)",
			 strsignal(WTERMSIG(status)));
		return;
	}
	work->verdict = WEXITSTATUS(status) <= SKIPPED ? WEXITSTATUS(status) : NOT_SHOWN;
	if (pread(output, work->text, sizeof(work->text) - 1, 0) <= 0)
		snprintf(work->text, sizeof(work->text), "exit status %d", WEXITSTATUS(status));
}

struct work run_worker(const char *name)
{
	int output = new_memory_file(), status;
	struct work work = { .verdict = NOT_SHOWN };
	pid_t worker;
	bool ended;

	worker = fork_child();
	if (!worker)
		become_worker(name, output);
	setpgid(worker, worker);
	note_worker(worker);
	ended = await(worker, &work);
	status = collect(worker);
	if (ended)
		read_verdict(&work, status, output);
	else if (work.timed_out)
		snprintf(work.text, sizeof(work.text), "it took more than %d seconds", limit_seconds);
	close(output);
	return work;
}
