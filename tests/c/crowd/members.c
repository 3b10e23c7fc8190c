// SPDX-License-Identifier: GPL-2.0
/*
 * The greedy processes. They take turns, because latr defers only while two
 * threads of one process run at once, which among thousands they seldom would.
 */
#include <pthread.h>
#include <semaphore.h>

#include "crowd.h"

#define GREEDY_USER	1001
#define STACK		(64 * 1024)

/* In memory that is shared with the supervisor. */
static struct member {
	const struct habit *habit;
	sem_t begin, done;
} *members;

static pthread_barrier_t everyone;
static atomic_bool indulging, spinning;
static int first_cpu;

static void *follow(void *argument)
{
	char *page = map(PAGE, 0);
	long index = (long)argument;

	pin((first_cpu + index) % 2);
	for (;;) {
		pthread_barrier_wait(&everyone);
		unmap_and_purge(page);
		pthread_barrier_wait(&everyone);
		while (index == 1 && indulging)
			spinning = true;
	}
	return NULL;
}

static void start_threads(int threads)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK);
	pthread_barrier_init(&everyone, NULL, threads);
	for (long index = 1; index < threads; index++)
		if (pthread_create(&thread, &small, follow, (void *)index))
			errx(1, "cannot start a thread");
}

static void live(struct member *self, int threads, int mappings)
{
	char *standing;

	put(CGROUP "cgroup.procs", "0");
	set_policy(SCHED_OTHER);
	become_user(GREEDY_USER);
	first_cpu = (self - members) % 2;
	pin(first_cpu);
	standing = map(mappings * PAGE, 0);
	for (int i = 0; i < mappings; i += 2)
		MUST(mprotect(standing + i * PAGE, PAGE, PROT_READ));
	start_threads(threads);

	for (;;) {
		sem_post(&self->done);
		sem_wait(&self->begin);
		pthread_barrier_wait(&everyone);
		indulging = true;
		pthread_barrier_wait(&everyone);
		for (spinning = false; !spinning;)
			sched_yield();
		self->habit->indulge();
		indulging = false;
	}
}

void gather(int processes, int threads, int mappings)
{
	members = MUST(mmap(NULL, processes * sizeof(*members), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	for (struct member *member = members; member < members + processes; member++) {
		sem_init(&member->begin, true, 0);
		sem_init(&member->done, true, 0);
		if (!MUST(fork()))
			live(member, threads, mappings);
		sem_wait(&member->done);
	}
}

/* Returns when the process has done, and all its threads are about to sleep. */
void take_turn(int process, const struct habit *habit)
{
	members[process].habit = habit;
	sem_post(&members[process].begin);
	sem_wait(&members[process].done);
}
