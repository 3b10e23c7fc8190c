// SPDX-License-Identifier: GPL-2.0
/*
 * The program's threads, which the library counts by wrapping pthread_create()
 * and thrd_create(). The timer thread starts with the first of them, and the last
 * ends it on its way out.
 *
 * Invariant: a process is single-threaded whenever it would be without the
 * library, and it ends when its own threads have.
 *
 * Starting the timer from malloc() instead would not be safe: libc calls that
 * with locks held which pthread_create() needs.
 */
#include <errno.h>
#include <unistd.h>

#include "tlbmalloc.h"

/* What a new thread is to run. Reused, as a free() would give that thread an arena. */
struct launch {
	struct launch *link;
	atomic_bool taken;
	void *function;
	void *argument;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct launch *launches;
static unsigned long threads;
/* Has a value in exactly the threads that are counted. */
static pthread_key_t counted;
static pid_t process;
static bool fork_noticed_early;

static void forget_parent(void)
{
	int saved = errno;

	process = getpid();
	pthread_mutex_init(&lock, NULL);
	threads = 0;
	pthread_setspecific(counted, NULL);
	timer_after_fork();
	errno = saved;
}

/* Call before waiting for a lock: another library's fork handler may run before ours. */
void threads_notice_fork(void)
{
	if (process != getpid()) {
		forget_parent();
		fork_noticed_early = true;
	}
}

/* In a new PID namespace, a child can have its parent's PID. */
static void in_child(void)
{
	if (!fork_noticed_early || process != getpid())
		forget_parent();
	fork_noticed_early = false;
}

struct caller {
	int error;
	int cancel_state;
};

/* We wait for the timer under the lock, and neither of our callers is a cancellation point. */
static struct caller enter(void)
{
	struct caller caller = { .error = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	pthread_mutex_lock(&lock);
	return caller;
}

static void leave(struct caller caller)
{
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(caller.cancel_state, NULL);
	errno = caller.error;
}

static void count_out(void)
{
	struct caller caller = enter();

	if (!--threads)
		timer_stop();
	leave(caller);
}

static struct launch *unused_launch(void)
{
	struct launch *launch;

	for (launch = launches; launch; launch = launch->link)
		if (!launch->taken)
			return launch;
	launch = next.calloc(1, sizeof(*launch));
	if (launch) {
		launch->link = launches;
		launches = launch;
	}
	return launch;
}

/* Count a thread that is about to start. Returns NULL if it is to start without us. */
static struct launch *count_in(void *function, void *argument)
{
	struct launch *launch;
	struct caller caller;

	setup();
	if (mode != ON)
		return NULL;
	threads_notice_fork();
	caller = enter();
	launch = unused_launch();
	if (launch) {
		launch->taken = true;
		launch->function = function;
		launch->argument = argument;
		if (!threads++)
			timer_start();
	}
	leave(caller);
	return launch;
}

static void never_started(struct launch *launch)
{
	launch->taken = false;
	count_out();
}

/* Runs however the thread ends: by returning, by pthread_exit() or by being cancelled. */
static void at_thread_exit(void *unused __attribute__((unused)))
{
	/* Of a child that skipped the fork handlers, this is the first thread. */
	if (process != getpid())
		return;
	count_out();
}

/* Returns the function to run. */
static void *begin(struct launch *launch, void **argument)
{
	void *function = launch->function;

	*argument = launch->argument;
	launch->taken = false;
	if (pthread_setspecific(counted, &counted))
		count_out();
	return function;
}

static void *run_posix_thread(void *launch)
{
	void *argument;
	void *(*function)(void *argument) = begin(launch, &argument);

	return function(argument);
}

static int run_c11_thread(void *launch)
{
	void *argument;
	thrd_start_t function = begin(launch, &argument);

	return function(argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *), void *argument)
{
	struct launch *launch = count_in(function, argument);
	int error;

	if (!launch)
		return next.pthread_create(thread, attributes, function, argument);
	error = next.pthread_create(thread, attributes, run_posix_thread, launch);
	if (error)
		never_started(launch);
	return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
	struct launch *launch = count_in(function, argument);
	int result;

	if (!launch)
		return next.thrd_create(thread, function, argument);
	result = next.thrd_create(thread, run_c11_thread, launch);
	if (result != thrd_success)
		never_started(launch);
	return result;
}

bool threads_setup(void)
{
	process = getpid();
	return !pthread_key_create(&counted, at_thread_exit) &&
	       !pthread_atfork(NULL, NULL, in_child);
}
