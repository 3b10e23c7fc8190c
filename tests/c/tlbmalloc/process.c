// SPDX-License-Identifier: GPL-2.0
/* What a preloaded library may not disturb. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <threads.h>

#include "scenario.h"

/* The main thread, one more of the program's, and the library's. */
#define WITH_TIMER 3

static void *work(void *result)
{
	cycle(MIB, BLOCK, 2);
	return result;
}

static void count_threads(void)
{
	finish(start(work, NULL));
	EVENTUALLY(status("Threads:") == 1);
	start(stay, NULL);
	printf("threads=%ld\n", status("Threads:"));
}

static pid_t worker;

static int c11_returns(void *unused __attribute__((unused)))
{
	worker = gettid();
	CHECK(status("Threads:") == WITH_TIMER);
	return -7;
}

static void *returns(void *result)
{
	c11_returns(NULL);
	return work(result);
}

static void *exits(void *result)
{
	pthread_exit(returns(result));
}

static void *is_cancelled(void *unused)
{
	returns(NULL);
	pthread_cancel(pthread_self());
	return stay(unused);
}

static void *returns_with_cancel_pending(void *result)
{
	returns(NULL);
	pthread_cancel(pthread_self());
	return result;
}

/* unshare(CLONE_VM) needs no privilege, and fails in just those processes that have threads. */
static void check_single_threaded(void)
{
	while (!tgkill(getpid(), worker, 0))
		sched_yield();
	CHECK(status("Threads:") == 1);
	CHECK(!unshare(CLONE_VM) || errno != EINVAL);
}

static void single_threaded_again(void)
{
	pthread_attr_t impossible;
	pthread_t thread;
	thrd_t c11;
	int result;

	CHECK(finish(start(returns, &result)) == &result);
	check_single_threaded();
	CHECK(finish(start(exits, &result)) == &result);
	check_single_threaded();
	CHECK(finish(start(is_cancelled, NULL)) == PTHREAD_CANCELED);
	check_single_threaded();
	CHECK(finish(start(returns_with_cancel_pending, &result)) == &result);
	check_single_threaded();

	CHECK(thrd_create(&c11, c11_returns, NULL) == thrd_success);
	CHECK(thrd_join(c11, &result) == thrd_success && result == -7);
	check_single_threaded();

	pthread_attr_init(&impossible);
	pthread_attr_setstacksize(&impossible, 1UL << 60);
	CHECK(pthread_create(&thread, &impossible, work, NULL));
	check_single_threaded();
}

static void *outlive(void *main_thread)
{
	finish(*(pthread_t *)main_thread);
	finish(start(work, NULL));
	/* Only exit() flushes this. */
	printf("outlived=1\n");
	return NULL;
}

static void main_exits_first(void)
{
	static pthread_t self;

	self = pthread_self();
	start(outlive, &self);
	pthread_exit(NULL);
}

static void *check_mask(void *expected)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	for (int number = 1; number < NSIG; number++)
		CHECK(sigismember(&mask, number) == sigismember(expected, number));
	return NULL;
}

static void signals(void)
{
	int caught = 0;
	sigset_t none, usr1;
	pthread_attr_t masked;
	pthread_t thread;

	sigemptyset(&none);
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	pthread_attr_init(&masked);
	pthread_attr_setsigmask_np(&masked, &usr1);
	CHECK(!pthread_create(&thread, &masked, stay, NULL));
	CHECK(status("Threads:") == WITH_TIMER);
	check_mask(&none);
	finish(start(check_mask, &none));

	/* The timer began while this was unblocked. If it took the signal, we would die. */
	pthread_sigmask(SIG_BLOCK, &usr1, NULL);
	kill(getpid(), SIGUSR1);
	CHECK(sigwaitinfo(&usr1, NULL) == SIGUSR1);

	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action))
			caught += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
	}
	CHECK(!caught && !alarm(0));
	/* libc has every thread carry this out, and waits for them. */
	CHECK(!setgid(getgid()));
}

static void in_child(void (*function)(void))
{
	pid_t child = fork();
	int result;

	if (!child) {
		alarm(60);
		function();
		_exit(0);
	}
	CHECK(waitpid(child, &result, 0) == child && result == 0);
}

static void child_starts_afresh(void)
{
	CHECK(status("Threads:") == 1);
	/* No timer is there to release, so nothing may be held: neither old slack nor new. */
	CHECK(rss_mib() < 4);
	cycle(16 * MIB, BLOCK, 2);
	CHECK(rss_mib() < 4);
	finish(start(returns, NULL));
	check_single_threaded();
	/* As a thread ends, and not by exit(). */
	pthread_exit(NULL);
}

static void *fork_with_slack(void *unused)
{
	cycle(16 * MIB, BLOCK, 2);
	in_child(child_starts_afresh);
	return unused;
}

static void fork_and_exec(void)
{
	finish(start(fork_with_slack, NULL));
	start(stay, NULL);
	fork_with_slack(NULL);
	execl("/proc/self/exe", "scenario", "count_threads", NULL);
	err(1, "exec");
}

static void *keep_locks_busy(void *unused)
{
	for (;;) {
		finish(start(work, NULL));
		malloc_trim(0);
	}
	return unused;
}

static void take_every_lock(void)
{
	finish(start(work, NULL));
	malloc_trim(0);
}

static void fork_at_any_moment(void)
{
	start(keep_locks_busy, NULL);
	for (int i = 0; i < 40; i++)
		in_child(take_every_lock);
}

/* The argument is the library, which nobody preloads. */
static void load_and_unload(void)
{
	start(stay, NULL);
	for (int i = 0; i < 3; i++) {
		void *library = dlopen(arguments[0], RTLD_NOW | RTLD_GLOBAL);

		CHECK(library && !dlclose(library));
	}
	CHECK(status("Threads:") == 2);
	finish(start(work, NULL));
	in_child(take_every_lock);
}

static void *tune_then_cycle(void *unused)
{
	cycle(16 * MIB, BLOCK, 2);
	CHECK(mallopt(atoi(arguments[0]), atoi(arguments[1])) == 1);
	CHECK(mallopt(atoi(arguments[0]), atoi(arguments[1])) == 1);
	printf("rss_mib=%ld ", rss_mib());
	printf("piles=%f\n", cycle(4 * MIB, BLOCK, 20));
	return unused;
}

/* Arguments: a parameter of mallopt(), and its value. */
static void own_mallopt(void)
{
	finish(start(tune_then_cycle, NULL));
}

static void stderr_reused(void)
{
	struct stat file;

	CHECK(dup2(fileno(tmpfile()), STDERR_FILENO) == STDERR_FILENO);
	mallopt(M_TOP_PAD, 0);
	CHECK(!fstat(STDERR_FILENO, &file) && !file.st_size);
}

const struct scenario process_scenarios[] = {
	{ "count_threads", count_threads },
	{ "single_threaded_again", single_threaded_again },
	{ "main_exits_first", main_exits_first },
	{ "signals", signals },
	{ "fork_and_exec", fork_and_exec },
	{ "fork_at_any_moment", fork_at_any_moment },
	{ "load_and_unload", load_and_unload },
	{ "own_mallopt", own_mallopt },
	{ "stderr_reused", stderr_reused },
	{}
};
