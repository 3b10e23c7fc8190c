// SPDX-License-Identifier: GPL-2.0
/* Start a command as if our caller had, and keep its whole family below us. */
#include <math.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "util/util.h"

/* As in the shell. */
#define EXIT_CANNOT_EXECUTE	126
#define EXIT_NOT_FOUND		127
#define EXIT_SIGNAL_BASE	128

static sigset_t callers_mask;
static sighandler_t callers_child_action;

/* Keeps @signals pending, for sigwaitinfo() or a signalfd. */
void watch_signals(const sigset_t *signals)
{
	sigprocmask(SIG_BLOCK, signals, &callers_mask);
	/* Were it ignored, the kernel would throw the exit status away. */
	callers_child_action = signal(SIGCHLD, SIG_DFL);
	/* A scope follows parents, and an orphan would otherwise pass to init. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* As fork(), after watch_signals(). SIGKILL, which we cannot pass on, reaches the child too. */
pid_t fork_child(void)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		die(EXIT_FAILED, "cannot start a process: %s", strerror(errno));
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		raise(SIGKILL);
	signal(SIGCHLD, callers_child_action);
	sigprocmask(SIG_SETMASK, &callers_mask, NULL);
	return 0;
}

void execute(char **command)
{
	int error;

	execvp(command[0], command);
	error = errno;
	notice("cannot run %s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* Collects every child and orphan that has ended. Returns whether @child was among them. */
bool reap(pid_t child, struct ending *ending)
{
	struct rusage usage;
	bool found = false;
	pid_t ended;
	int status;

	while ((ended = wait4(-1, &status, WNOHANG, &usage)) > 0) {
		ending->cpu_seconds += usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
				       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
		ending->peak_rss_bytes = fmax(ending->peak_rss_bytes, usage.ru_maxrss * 1024.0);
		if (ended == child) {
			ending->status = status;
			found = true;
		}
	}
	return found;
}

/* A shell treats death by a signal differently from any exit status. */
void die_of(int signal_number)
{
	sigset_t only;

	/* Our core would replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(signal_number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, signal_number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(signal_number);
	exit(EXIT_SIGNAL_BASE + signal_number);
}
