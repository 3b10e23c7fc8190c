// SPDX-License-Identifier: GPL-2.0
/* A scope decides whether lazy work begins, and nothing about how it ends. */
#include <sys/stat.h>

#include "lab.h"

#define INSIDE	"/sys/fs/cgroup/inside"
#define OUTSIDE	"/sys/fs/cgroup/outside"

/* The lease lasts until the test exits or execs. */
static void exclude(const char *target)
{
	NEED(dprintf(open("/proc/latr_lease", O_WRONLY | O_CLOEXEC), "exclude %s\n", target) > 0);
}

static void enter(const char *cgroup)
{
	char path[64];

	NEED(!mkdir(cgroup, 0755) || errno == EEXIST);
	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	put(path, "0");
}

TEST(excluded_process_faults_at_once, SPARE_MACHINE, .guards = "SCOPE", .shows = "munmap_deferred",
	.rounds = 1)
{
	char self[32];

	for (int i = 0; i < 10; i++)
		unmap(map_used(NULL, PAGE), PAGE);
	snprintf(self, sizeof(self), "pid %d", getpid());
	exclude(self);
	for (int i = 0; i < 40; i++) {
		char *memory = map_used(NULL, PAGE);

		unmap(memory, PAGE);
		CHECK(peer_read(memory) == FAULT);
	}
}

TEST(purge_in_an_excluded_cgroup_frees_at_once, SPARE_MACHINE, .guards = "SCOPE",
	.shows = "dontneed_zeroed", .rounds = 1)
{
	char *memory;
	long before;

	exclude("cgroup /outside");
	for (int i = 0; i < 10; i++)
		purge(map_used(NULL, PAGE), PAGE);
	enter(OUTSIDE);
	/* What was retained inside the scope is still released. */
	CHECK(falls_to_zero("retained_bytes"));

	memory = map_used(NULL, 64 * PAGE);
	before = anonymous_bytes();
	purge(memory, 64 * PAGE);
	CHECK(anonymous_bytes() <= before - (long)(32 * PAGE));
}

TEST(states_outlive_their_cgroup_and_scope, SPARE_MACHINE, .shows = "munmap_deferred retired",
	.rounds = 1)
{
	exclude("cgroup /outside");
	hold_for_long();
	enter(INSIDE);
	for (int i = 0; i < 10; i++)
		unmap(map_used(ARENA + i * MIB, PAGE), PAGE);
	enter(OUTSIDE);
	NEED(!rmdir(INSIDE));
	NEED(counter("pending_states"));

	for (int i = 0; i < 10; i++) {
		char *memory = map_fresh(ARENA + i * MIB, PAGE);

		*memory = NEW;
		CHECK(peer_read(memory) == NEW);
	}
	tune("deadline_ms", 1);
	CHECK(falls_to_zero("pending_states"));
}
