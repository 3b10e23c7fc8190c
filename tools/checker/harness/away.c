// SPDX-License-Identifier: GPL-2.0
/*
 * Take the peer off its CPU for a while. With PCIDs, that CPU keeps the process's translations
 * meanwhile, and no shootdown reaches them: they must go when the peer comes back.
 */
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

#include "harness/harness.h"

/* Linux has six PCIDs for the processes of one CPU. */
#define RIVALS 8

/* A rival is another process, which runs on the peer's CPU each time that it is told to. */
static struct {
	sem_t go[RIVALS], done, wake;
} *signals;

const struct absence asleep = { .rivals = 0 }, behind_one = { .rivals = 1 }, behind_many = { .rivals = RIVALS };

static const struct absence *planned;

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

pid_t fork_to_peer_cpu(void)
{
	pid_t child = fork();

	NEED(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_on(PEER_CPU);
	}
	return child;
}

static void start_rival(sem_t *go)
{
	NEED(!sem_init(go, true, 0));
	if (!fork_to_peer_cpu())
		for (;; await(go))
			sem_post(&signals->done);
	await(&signals->done);
}

/* Call this before the test maps its memory, which a fork() would share. */
void plan_absence(const struct absence *absence)
{
	planned = absence;
	signals = (void *)map_at(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	NEED(!sem_init(&signals->done, true, 0) && !sem_init(&signals->wake, false, 0));
	for (int rival = 0; rival < planned->rivals; rival++)
		start_rival(&signals->go[rival]);
	/* Copy now what the forks have shared. Later, each copy's flush would hide a fault. */
	if (planned->rivals && !mlockall(MCL_CURRENT))
		munlockall();
}

static long sleep_until_woken(void *unused)
{
	(void)unused;
	sem_post(&signals->done);
	await(&signals->wake);
	return 0;
}

void peer_leave(void)
{
	peer_start(sleep_until_woken, NULL);
	await(&signals->done);
	usleep(1000 * slowdown());
	for (int rival = 0; rival < planned->rivals; rival++) {
		sem_post(&signals->go[rival]);
		await(&signals->done);
	}
	if (planned->set_online)
		planned->set_online(false);
}

void peer_return(void)
{
	if (planned->set_online)
		planned->set_online(true);
	sem_post(&signals->wake);
	peer_finish();
	if (planned->set_online)
		return_to_cpus();
}
