// SPDX-License-Identifier: GPL-2.0
/* latrctl run: hold a lease on our own descendants, and stand in for the command. */
#include <sys/wait.h>

#include "commands.h"
#include "trial.h"

static void make_descendants_lazy(int lease, const struct trial *trial)
{
	const struct target self = { PROCESS, .pid = getpid() };
	struct scope scope = trial_scope(trial, &self);
	const char *refusal = write_lease(lease, &scope);
	const struct target *exclusion;

	if (refusal)
		die(EXIT_FAILED, "cannot switch latr on for the command: %s", refusal);
	warn_of_other_features(trial);
	scope = read_scope();
	exclusion = find_cover(&scope.excluded, &self);
	if (exclusion)
		notice("the command will not be lazy, because %s is excluded",
		       describe_target(exclusion));
}

static bool stops(int signal_number)
{
	return signal_number == SIGTSTP || signal_number == SIGTTIN || signal_number == SIGTTOU;
}

/* The command shares our process group, so what a terminal sends has reached it already. */
static bool command_has_it(const siginfo_t *info, pid_t child)
{
	int number = info->si_signo;

	if (info->si_code != SI_KERNEL)
		return info->si_pid == child;
	/* A hang-up goes to the leader of the session alone. */
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGINT || number == SIGQUIT || number == SIGWINCH || stops(number);
}

static void pass_on(const siginfo_t *info, pid_t child)
{
	if (info->si_code == SI_QUEUE)
		sigqueue(child, info->si_signo, info->si_value);
	else
		kill(child, info->si_signo);
}

/* The shell's job control watches us, not the command. */
static void stop_too(int signal_number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal_number);
	raise(signal_number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

/* Returns the child's wait status. */
static int relay_signals(const sigset_t *signals, pid_t child)
{
	struct ending ending = {};
	siginfo_t info;

	for (;;) {
		int number = sigwaitinfo(signals, &info);

		if (number == SIGCHLD && reap(child, &ending))
			return ending.status;
		if (number < 0 || number == SIGCHLD)
			continue;
		if (!command_has_it(&info, child))
			pass_on(&info, child);
		if (stops(number))
			stop_too(number);
	}
}

static int run(int argc, char **argv)
{
	static const struct option names[] = { TRIAL_OPTIONS, {} };
	struct trial trial = {};
	int option, lease, status;
	sigset_t all;
	pid_t child;

	while ((option = next_option(argc, argv, "+", names)) != -1)
		take_trial_option(&trial, option, optarg);
	if (optind == argc)
		die(EXIT_USAGE, "run needs a command, as in `latrctl run -- redis-server`");
	find_libraries(&trial);
	set_trial_environment(&trial);

	lease = open_trial_lease(&trial, "run a command under latr");
	if (lease < 0)
		execute(argv + optind);
	make_descendants_lazy(lease, &trial);

	sigfillset(&all);
	watch_signals(&all);
	child = fork_child();
	if (!child)
		execute(argv + optind);
	/* A reader sees the end of a pipe when the command closes it, and need not wait for us. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	status = relay_signals(&all, child);

	close(lease);
	if (WIFSIGNALED(status))
		die_of(WTERMSIG(status));
	return WEXITSTATUS(status);
}

const struct command run_command = {
	.name = "run",
	.run = run,
	.arguments = "[OPTIONS] -- COMMAND [ARGUMENT...]",
	.summary = "Run a command, with latr on for it and its children alone",
	.details = TRIAL_HELP
	"\n"
	"Signals go to the command, and its exit status becomes latrctl's.\n",
};
