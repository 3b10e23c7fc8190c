// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: neighbour CHORE [COUNT]
 *
 * A process with one thread that does ordinary work which makes latr look at what it holds. It
 * repeats the chore COUNT times and prints the nanoseconds for each. With no COUNT it prints
 * "ready" and goes on until it is killed.
 *
 *   read       reads its standard input, a file that does not fit its cgroup
 *   seal       writes a memfd and seals it
 *   userfault  opens a userfaultfd and registers a page
 *   move       moves a page between the first two nodes
 *   truncate   writes a file in the current directory and truncates it
 *   oom        starts a child that outgrows the cgroup
 */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../tests/c/program.h"

#define PAGE 4096

static _Alignas(PAGE) char buffer[16 * PAGE];

static void read_on(void)
{
	if (must(read(STDIN_FILENO, buffer, sizeof(buffer)), "read") < (long)sizeof(buffer))
		must(lseek(STDIN_FILENO, 0, SEEK_SET), "lseek");
}

static void seal(void)
{
	int file = must(memfd_create("sealed", MFD_ALLOW_SEALING), "memfd_create");

	must(write(file, buffer, PAGE), "write");
	must(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE), "F_ADD_SEALS");
	close(file);
}

static void userfault(void)
{
	int handler = must(syscall(SYS_userfaultfd, 0), "userfaultfd");
	struct uffdio_register request = {
		.range = { (unsigned long)buffer, PAGE }, .mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	must(ioctl(handler, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), "UFFDIO_API");
	must(ioctl(handler, UFFDIO_REGISTER, &request), "UFFDIO_REGISTER");
	close(handler);
}

static void move(void)
{
	static int node;
	char *page = buffer;
	int status;

	node ^= 1;
	must(syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE), "move_pages");
}

static void truncate_file(void)
{
	static int file;

	file = file ?: must(open(".", O_TMPFILE | O_RDWR, 0600), "O_TMPFILE");
	must(pwrite(file, buffer, 2 * PAGE, 0), "write");
	must(ftruncate(file, 0), "ftruncate");
}

static void oom(void)
{
	int status;

	if (!must(fork(), "fork")) {
		dprintf(open("/proc/self/oom_score_adj", O_WRONLY), "1000");
		for (;;)
			memset(malloc(sizeof(buffer)), 1, sizeof(buffer));
	}
	if (wait(&status) < 0 || !WIFSIGNALED(status))
		errx(1, "the child was not killed");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*once)(void);
	} chores[] = {
		{ "read", read_on }, { "seal", seal }, { "userfault", userfault }, { "move", move },
		{ "truncate", truncate_file }, { "oom", oom },
	};
	long count = argc == 3 ? atol(argv[2]) : 0;

	memset(buffer, 1, sizeof(buffer));
	for (size_t i = 0; argc > 1 && i < sizeof(chores) / sizeof(*chores); i++) {
		double start;

		if (strcmp(argv[1], chores[i].name))
			continue;
		chores[i].once();
		if (!count)
			dprintf(STDOUT_FILENO, "ready\n");
		start = now();
		for (long done = 0; !count || done < count; done++)
			chores[i].once();
		printf("ns=%.1f\n", (now() - start) / count);
		return 0;
	}
	errx(2, "usage: neighbour read|seal|userfault|move|truncate|oom [COUNT]");
}
