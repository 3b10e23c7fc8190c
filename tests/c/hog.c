// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: hog grow | hog hold MIB [PROCS]
 *
 * grow takes memory until it is killed.
 *
 * hold unmaps MIB MiB in pieces beside a second thread, so that latr holds them. It then prints
 * "holding", and sleeps until it is killed. Given PROCS, a cgroup.procs file, it moves there
 * before the first unmap, so that its former cgroup pays for the pages.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "program.h"

#define PIECE (8 << 20)

static atomic_bool spinning, done;

static void *take(size_t size)
{
	return map_or_exit(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

static void *spin(void *unused)
{
	pin(1);
	/* While another task had this CPU, an unmap would have nobody to wait for. */
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), "sched_setscheduler");
	while (!done)
		spinning = true;
	pause();
	return unused;
}

static void hold(long pieces, const char *procs)
{
	/* No huge page may lie across two pieces, or their unmaps would be synchronous. */
	char *memory = map_or_exit((pieces + 1) * PIECE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1);
	/* A mapped stack could merge with that memory, and then get one huge page or two. */
	static char stack[256 << 10];
	pthread_attr_t attributes;
	pthread_t thread;

	memory += -(unsigned long)memory % PIECE;
	must(madvise(memory, pieces * PIECE, MADV_POPULATE_WRITE), "madvise");
	if (procs && write(open(procs, O_WRONLY), "0", 1) != 1)
		err(1, "%s", procs);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	pthread_create(&thread, &attributes, spin, NULL);
	while (!spinning)
		usleep(1000);
	while (pieces--)
		munmap(memory + pieces * PIECE, PIECE);
	done = true;
	dprintf(STDOUT_FILENO, "holding\n");
	pause();
}

int main(int argc, char **argv)
{
	pin(0);
	if (argc >= 3 && !strcmp(argv[1], "hold"))
		hold(atol(argv[2]) * (1 << 20) / PIECE, argv[3]);
	while (argc == 2 && !strcmp(argv[1], "grow"))
		take(PIECE / 4);
	errx(2, "usage: hog grow | hog hold MIB [PROCS]");
}
