// SPDX-License-Identifier: GPL-2.0
/* A library that runs threads before libtlbmalloc.so's constructor and fork handler have run. */
#include <pthread.h>
#include <stdlib.h>

static void *allocate(void *unused)
{
	free(malloc(100));
	return unused;
}

static void run_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, allocate, NULL) || pthread_join(thread, NULL))
		abort();
}

__attribute__((constructor)) static void start(void)
{
	pthread_atfork(NULL, NULL, run_thread);
	run_thread();
}
