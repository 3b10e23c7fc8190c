// SPDX-License-Identifier: GPL-2.0
/* The second thread. It makes no system call unless it is asked to. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

#include "harness/harness.h"

struct range {
	char *start;
	size_t length;
};

struct store {
	char *address;
	char value;
};

static long (*_Atomic request)(void *argument);
static void *request_argument;
static long answer;
static __thread sigjmp_buf *recovery;

void run_on(enum cpu_role role)
{
	cpu_set_t set[MOST_CPUS / CPU_SETSIZE] = {};

	CPU_SET_S(site.cpus[role], sizeof(set), set);
	NEED(!sched_setaffinity(0, sizeof(set), set));
}

void spin(int turns)
{
	while (turns--)
		asm("" ::: "memory");
}

static void on_fault(int number)
{
	if (recovery)
		siglongjmp(*recovery, 1);
	finish(BROKEN, "signal %d outside an access that may fault", number);
}

/* Store @*value, if given, and read the byte back. */
static int try_access(char *address, const char *value)
{
	sigjmp_buf here;
	int result;

	if (sigsetjmp(here, false)) {
		recovery = NULL;
		return FAULT;
	}
	recovery = &here;
	atomic_signal_fence(memory_order_seq_cst);
	/* No XCHG, whose load an emulator may let fault first. */
	if (value)
		__atomic_store_n(address, *value, __ATOMIC_RELAXED);
	atomic_thread_fence(memory_order_seq_cst);
	result = __atomic_load_n(address, __ATOMIC_SEQ_CST);
	atomic_signal_fence(memory_order_seq_cst);
	recovery = NULL;
	return result;
}

int try_read(char *address)
{
	return try_access(address, NULL);
}

static void *serve(void *unused)
{
	run_on(PEER_CPU);
	for (;;) {
		long (*function)(void *) = request;

		if (function) {
			answer = function(request_argument);
			request = NULL;
		}
		relax();
	}
	return unused;
}

void peer_start(long (*function)(void *), void *argument)
{
	request_argument = argument;
	request = function;
}

long peer_finish(void)
{
	while (request)
		relax();
	return answer;
}

long peer_call(long (*function)(void *), void *argument)
{
	peer_start(function, argument);
	return peer_finish();
}

static long read_byte(void *address)
{
	return try_read(address);
}

static long write_byte(void *argument)
{
	struct store *store = argument;

	return try_access(store->address, &store->value);
}

/* Adding zero earns a writable translation, and changes nothing. */
static long touch_pages(void *argument)
{
	struct range *range = argument;

	for (size_t offset = 0; offset < range->length; offset += PAGE)
		asm("lock addb $0, %0" : "+m" (range->start[offset]));
	return 0;
}

int peer_read(char *address)
{
	return peer_call(read_byte, address);
}

int peer_write(char *address, char value)
{
	return peer_call(write_byte, &(struct store){ address, value });
}

void peer_touch(char *start, size_t length)
{
	peer_call(touch_pages, &(struct range){ start, length });
}

void start_peer(void)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };
	pthread_t thread;

	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	NEED(!pthread_create(&thread, NULL, serve, NULL));
	/* The peer starts on this CPU, and has to run to leave it. */
	usleep(10000);
	peer_read((char *)&answer);
}
