// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: patterns [-s | -a] [-k] NAME[+NAME...] STEPS [KIB]
 *
 * Repeat a pattern on CPU 0, and print the nanoseconds and shootdowns of a step and the peak
 * RSS. Several patterns run one after another, in one process. KIB replaces their sizes. With no
 * argument, list them. The patterns know nothing of latr, and check what their memory holds.
 *
 * A sibling thread spins on each other CPU. With -s the siblings sleep, and with -a they all
 * repeat the pattern too. With -k the process hosts a virtual machine, and so has an MMU notifier.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "patterns.h"

#define USAGE "usage: patterns [-s | -a] [-k] NAME[+NAME...] STEPS [KIB]"

static const struct pattern *const lists[] = { purge_patterns, mapping_patterns, file_patterns, NULL };

static enum { SPIN, SLEEP, WORK } siblings;
static const struct pattern *chosen[4];
static long steps, size;
static pthread_barrier_t barrier;
static atomic_long spinners;

/* The pattern with this name. With no name, print those of all. */
static const struct pattern *find(const char *name)
{
	for (const struct pattern *const *list = lists; *list; list++) {
		for (const struct pattern *pattern = *list; pattern->name; pattern++) {
			if (!name)
				puts(pattern->name);
			else if (!strcmp(pattern->name, name))
				return pattern;
		}
	}
	if (name)
		errx(2, "there is no pattern %s; run `patterns` for a list", name);
	return NULL;
}

/* The TLB row of /proc/interrupts. This uses no heap, as brk_trim moves the break. */
static long count_shootdowns(void)
{
	static char table[1 << 18];
	int file = must(open("/proc/interrupts", O_RDONLY), "/proc/interrupts");
	long length = 0, got, sum = 0;
	char *next, *number;

	while ((got = must(read(file, table + length, sizeof(table) - length - 1), "read")))
		length += got;
	table[length] = '\0';
	close(file);
	next = strstr(table, "TLB:") + strlen("TLB:");
	do {
		number = next;
		sum += strtol(number, &next, 10);
	} while (next != number);
	return sum;
}

static void set_up(struct run *runs)
{
	for (int i = 0; chosen[i]; i++) {
		runs[i] = (struct run){ .size = size ?: chosen[i]->size };
		chosen[i]->step(&runs[i]);
	}
}

static void repeat(struct run *runs)
{
	for (int i = 0; chosen[i]; i++)
		for (runs[i].step = 1; runs[i].step <= steps; runs[i].step++)
			chosen[i]->step(&runs[i]);
}

static void *sibling(void *cpu)
{
	struct run runs[4];

	pin((long)cpu);
	if (siblings == WORK)
		set_up(runs);
	pthread_barrier_wait(&barrier);
	if (siblings == WORK) {
		repeat(runs);
		pthread_barrier_wait(&barrier);
	}
	spinners++;
	while (siblings == SPIN)
		__builtin_ia32_pause();
	pause();
	return NULL;
}

static void measure(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN), shootdowns;
	double start, total = steps * (siblings == WORK ? cpus : 1);
	struct rusage usage;
	struct run runs[4];
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, cpus);
	for (long cpu = 1; cpu < cpus; cpu++)
		if (pthread_create(&thread, NULL, sibling, (void *)cpu))
			errx(2, "cannot start a thread");
	pin(0);
	set_up(runs);
	pthread_barrier_wait(&barrier);
	while (siblings == SPIN && spinners < cpus - 1)
		__builtin_ia32_pause();
	if (siblings == SLEEP)
		usleep(20000);

	shootdowns = count_shootdowns();
	start = now();
	repeat(runs);
	if (siblings == WORK)
		pthread_barrier_wait(&barrier);
	start = now() - start;
	shootdowns = count_shootdowns() - shootdowns;

	getrusage(RUSAGE_SELF, &usage);
	dprintf(STDOUT_FILENO, "ns=%.0f shootdowns=%.4f rss_kib=%ld\n", start / total, shootdowns / total,
		usage.ru_maxrss);
}

int main(int argc, char **argv)
{
	int option, nr = 0;

	if (argc == 1) {
		find(NULL);
		return 0;
	}
	while ((option = getopt(argc, argv, "sak")) != -1) {
		if (option == '?')
			errx(2, USAGE);
		if (option == 'k')
			create_vm();
		else
			siblings = option == 's' ? SLEEP : WORK;
	}
	argc -= optind;
	argv += optind;
	steps = argc == 2 || argc == 3 ? atol(argv[1]) : 0;
	size = argc == 3 ? atol(argv[2]) * KIB : 0;
	if (steps < 1 || size < 0 || size % PAGE)
		errx(2, USAGE);
	while (argv[0] && nr < 3)
		chosen[nr++] = find(strsep(&argv[0], "+"));
	measure();
	return 0;
}
