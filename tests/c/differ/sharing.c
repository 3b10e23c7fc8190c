// SPDX-License-Identifier: GPL-2.0
/* The calls that hand pages to a child or to the kernel, and so mind who else holds them. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "differ.h"

#define MOST_SPLICED 8

/* The child uses some pages. Then it exits, or keeps sharing the rest until the next fork. */
void fork_child(void)
{
	bool stays = one_in(2), writes = one_in(2);
	static pid_t child;
	struct range range;
	int status;

	if (child) {
		kill(child, SIGKILL);
		must(waitpid(child, NULL, 0), "waitpid");
		child = 0;
	}
	if (!pick_range(&range, writes ? READ_WRITE : PROT_READ))
		return;
	describe_range(writes ? "fork and write" : "fork and read", &range);
	child = must(fork(), "fork");
	if (!child) {
		read_pages(&range, 1);
		if (writes)
			write_pages(&range, 1);
		weigh_cgroups();
		drain_lru_batch();
		if (stays)
			raise(SIGSTOP);
		_exit(0);
	}
	must(waitpid(child, &status, WUNTRACED), "waitpid");
	note((struct note){ "child's status", .value = status });
	if (!WIFSTOPPED(status))
		child = 0;
	spend(300);
}

/* For a shared key the kernel looks the page up, and asks for one that it could write to. */
void use_futex(void)
{
	int operation = ONE_OF(FUTEX_WAKE, FUTEX_WAIT, FUTEX_WAKE_PRIVATE, FUTEX_WAIT_PRIVATE);
	struct range range;

	if (!pick_range(&range, PROT_READ))
		return;
	range = range_of(range.region, range.first, 1);
	describe_range("futex", &range);
	describe(", operation %d", operation);
	/* No page holds this value, so nothing waits. */
	note_result(syscall(SYS_futex, range.start, operation, INT32_MAX, NULL));
	if (*range.states == PURGED)
		*range.states = PURGED_AND_READ;
}

/* A pipe takes the pages themselves, so it shows what is written to them until it is read. */
void splice_pages(void)
{
	struct note contents = { .name = "spliced" };
	static long block[PAGE / sizeof(long)];
	struct range range;
	bool writes;
	int ends[2];

	if (!pick_range(&range, PROT_READ) || memchr(range.states, FREED, range.pages))
		return;
	if (range.pages > MOST_SPLICED)
		range = range_of(range.region, range.first, MOST_SPLICED);
	/* Whether a write reaches the pipe's page would depend on what reclaim had done. */
	writes = one_in(2) && (range.region->protection & PROT_WRITE) && plan.memory == ROOMY;
	describe_range(writes ? "vmsplice and write" : "vmsplice", &range);
	must(pipe2(ends, O_NONBLOCK), "pipe");
	note_result(vmsplice(ends[1], &(struct iovec){ range.start, range.bytes }, 1, 0));
	if (writes)
		write_pages(&range, 1);
	for (long page = 0; read(ends[0], block, PAGE) == PAGE; page++)
		tally(&contents, page, block[0]);
	note(contents);
	close(ends[0]);
	close(ends[1]);
	spend(20);
}

/* Where a page lies before it is moved is left out: it is the kernel's choice. */
void move_to_node(void)
{
	struct note unmoved = { .name = "pages unmoved" };
	int node = below(2), nodes[32], statuses[32];
	struct range range;
	void *pages[32];

	if (!pick_range(&range, 0))
		return;
	if (range.pages > (long)ARRAY_SIZE(pages))
		range = range_of(range.region, range.first, ARRAY_SIZE(pages));
	describe_range("move_pages", &range);
	for (long i = 0; i < range.pages; i++) {
		pages[i] = range.start + i * PAGE;
		nodes[i] = node;
	}
	note_result(syscall(SYS_move_pages, 0, range.pages, pages, nodes, statuses, MPOL_MF_MOVE_ALL));
	note_result(syscall(SYS_move_pages, 0, range.pages, pages, NULL, statuses, 0));
	/* Under a limit, a migration can fail for want of room for its copy. */
	for (long i = 0; plan.memory == ROOMY && i < range.pages; i++)
		if (presence_is_certain(&range, i))
			tally(&unmoved, i, statuses[i] != node);
	note(unmoved);
	spend(100);
}

/* Move pages to a new mapping, with the same place within a huge page. Linux 6.8 added this. */
void move_by_userfaultfd(void)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_MOVE };
	struct uffdio_register target = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_move move = { .mode = UFFDIO_MOVE_MODE_ALLOW_SRC_HOLES };
	struct region *region;
	struct range range;
	long moved;
	char *start;
	int file;

	/* Under a limit, how far it gets depends on what reclaim has done. */
	if (plan.memory != ROOMY || !room_for_regions() || !pick_range(&range, READ_WRITE) ||
	    !is_private_anonymous(range.region))
		return;
	describe_range("UFFDIO_MOVE", &range);
	file = syscall(SYS_userfaultfd, 0);
	if (!note_result(file))
		return;
	if (note_result(ioctl(file, UFFDIO_API, &api))) {
		start = map_aligned(range.pages, HUGE_PAGES, (long)range.start / PAGE % HUGE_PAGES,
				    READ_WRITE);
		target.range = (struct uffdio_range){ (long)start, range.bytes };
		must(ioctl(file, UFFDIO_REGISTER, &target), "UFFDIO_REGISTER");
		move.dst = (long)start;
		move.src = (long)range.start;
		move.len = range.bytes;
		note_result(ioctl(file, UFFDIO_MOVE, &move));
		moved = move.move > 0 ? move.move / PAGE : 0;
		note((struct note){ "pages moved", .value = moved });
		must(ioctl(file, UFFDIO_UNREGISTER, &target.range), "UFFDIO_UNREGISTER");
		region = add_region(start, range.pages, READ_WRITE);
		region->aligned = range.region->aligned;
		memcpy(region->states, range.states, moved);
	}
	close(file);
	spend(40 + range.pages / 4);
}
