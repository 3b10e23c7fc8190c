// SPDX-License-Identifier: GPL-2.0
/* Carry a plan out: start its processes, let them take their steps, and note how it ended. */
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "differ.h"

/* A run ends after this much work, in units of about one page fault. */
#define WORK 5000
#define WORK_OF_A_CALL 3
#define SMALL_HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled"

struct run *run;
bool allow_dontneed;

void put(const char *path, const char *text)
{
	int file = must(open(path, O_WRONLY), path);

	must(write(file, text, strlen(text)), path);
	close(file);
}

/* The number after the first @name in a short file. */
long field_in(int file, const char *name)
{
	char text[PAGE], *found;

	text[must(pread(file, text, sizeof(text) - 1, 0), name)] = 0;
	found = strstr(text, name);
	if (!found)
		errx(2, "no field \"%s\" in %s", name, text);
	return atol(found + strlen(name));
}

long field_of(const char *path, const char *name)
{
	int file = must(open(path, O_RDONLY), path);
	long value = field_in(file, name);

	close(file);
	return value;
}

/* Count a call that touched so many pages. */
void spend(long pages)
{
	if (run->surveys || !plan.steps[run->step].unmetered)
		run->work += WORK_OF_A_CALL + pages;
}

/* After the last step, the first thread of each process surveys its memory. */
static void *take_steps(void *argument)
{
	int seat = (long)argument, next;

	pin(seat % 2);
	if (seat % 2 == 0 && plan.warms_up[seat / 2])
		warm_up();
	await_turn(seat);
	for (;;) {
		describe("process %d, thread %d: ", seat / 2, seat % 2);
		set_limits();
		if (run->surveys) {
			survey();
			if (run->surveys == plan.processes)
				_exit(0);
		} else {
			draw_from(plan.steps[run->step].random);
			plan.steps[run->step].make();
			spend(0);
		}
		weigh_cgroups();
		count_ooms();
		run->step++;
		if (run->surveys || run->work >= WORK || run->step == MOST_STEPS)
			next = 2 * run->surveys++;
		else
			next = plan.steps[run->step].seat;
		if (next != seat) {
			pass_turn(seat, next);
			await_turn(seat);
		}
	}
}

/*
 * Every process is a fork of this one, and would get the same addresses in each run. Shift them,
 * so that whatever depends on an address also varies on stock, and is not held against latr.
 */
static void shift_addresses(void)
{
	uint16_t pages;

	must(getrandom(&pages, sizeof(pages), GRND_INSECURE), "getrandom");
	map_or_exit((1 + pages % HUGE_PAGES) * PAGE, PROT_NONE, ANONYMOUS, -1);
}

static void start_process(long process)
{
	pthread_attr_t attributes;
	pthread_t second;

	if (must(fork(), "fork"))
		return;
	join_cgroup(process);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32 * PAGE);
	if (plan.threads[process] == 2 &&
	    pthread_create(&second, &attributes, take_steps, (void *)(2 * process + 1)))
		errx(2, "cannot start a thread");
	shift_addresses();
	take_steps((void *)(2 * process));
}

void prepare_runs(void)
{
	run = map_or_exit(sizeof(*run), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1);
	/* The plan's processes may leave children behind. */
	must(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
	setlinebuf(stdout);
	pin(0);
	find_zero_page();
}

/* Run under the limits that are in the trace, or with @sizing put the usage there. */
void run_plan(bool sizing)
{
	int status;

	memset(run, 0, offsetof(struct run, trace));
	run->sizing = sizing;
	run->trace.nr_notes = 0;
	run->trace.ending[OOM_EVENTS] = (struct note){ .name = "OOM events" };
	run->trace.ending[OOM_KILLS] = (struct note){ .name = "OOM kills" };
	if (sizing)
		memset(run->trace.limits, 0, sizeof(run->trace.limits));
	if (!access(SMALL_HUGE_PAGES, F_OK))
		put(SMALL_HUGE_PAGES, plan.small_huge_pages ? "madvise" : "never");
	make_cgroups();
	open_files();
	reset_turns();
	for (int process = 0; process < plan.processes; process++)
		start_process(process);
	begin_turns(plan.steps[0].seat);

	/* The first process to end has either taken the last step, or died. */
	must(wait(&status), "wait");
	run->trace.ending[WAIT_STATUS] = (struct note){ "wait status", run->step, .value = status };
	count_ooms();
	kill_cgroups();
	while (wait(NULL) > 0)
		;
	close_files();
	remove_cgroups();
}
