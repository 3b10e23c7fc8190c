// SPDX-License-Identifier: GPL-2.0
/* The hot paths skip work that the kernel or a slower path would do. None of it may be missed. */
#include "harness/steps.h"

/* Leaves the peer a stale translation to a page that holds OLD. */
static char *check_new_page(char *address)
{
	address = map_fresh(address, PAGE);
	*address = NEW;
	CHECK(peer_read(address) == NEW);
	*address = OLD;
	unmap(address, PAGE);
	return address;
}

/* Each of these unmaps only lengthens the range that went into quarantine last. */
TEST(run_of_steered_mappings_sees_new_pages, NOTHING, .guards = "CLEAR_TOP",
	.shows = BACKSTOP " steered")
{
	char *last = NULL;

	for (int call = 0; call < 8; call++)
		last = check_new_page(NULL);
	check_new_page(last);
}

/* Steering notes that nothing below its answer is in quarantine, and then something is. */
TEST(map_fixed_below_a_steered_mapping_sees_new_page, NOTHING, .guards = "CLEAR",
	.shows = BACKSTOP " steered")
{
	char *steered;

	map_used(ARENA, PAGE);
	check_new_page(NULL);
	steered = map_fresh(NULL, PAGE);
	unmap(ARENA, PAGE);
	check_new_page(ARENA);
	unmap(steered, PAGE);
}

/* A child's peer inherits the request, and must go on to serve. */
static long leave_cpu_to_children(void *parent)
{
	return getpid() == (long)parent ? pause() : 0;
}

/* Generations start anew with each mm, so what a dead one has proven would end every quarantine. */
TEST(new_process_inherits_no_proof_from_a_dead_one, NOTHING, .guards = "RECORD", .shows = BACKSTOP,
	.rounds = 1)
{
	peer_start(leave_cpu_to_children, (void *)(long)getpid());
	for (int children = 0; children < 24; children++) {
		pid_t child = fork();

		if (!child) {
			start_peer();
			for (int call = 0; call < 20; call++)
				check_new_page(ARENA);
			_exit(PASSED);
		}
		CHECK(child_passed(child));
	}
}
