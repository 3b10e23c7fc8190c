// SPDX-License-Identifier: GPL-2.0
/* The recycle feature is quiet, and gives its pages up to whoever needs them. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "lab.h"

static bool recycles_quietly(int file)
{
	long ipis = counter("ipis_sent"), sweeps = counter("sweeps");

	recycle(NULL, file);
	/* Counted each time, these pages would not fit the budget. */
	for (int i = 0; i < 80; i++)
		unmap(map_view(NULL, VIEW_SIZE, file), VIEW_SIZE);
	/* Some ticks, and the deadline. */
	usleep(50000);
	return counter("ipis_sent") == ipis && counter("sweeps") == sweeps &&
	       counter("held_bytes") >= (long)VIEW_SIZE;
}

TEST(recycling_needs_no_ipi_and_no_sweep_and_holds_a_page_once, KNOWN_MACHINE,
	.shows = RECYCLED " recycle_reused", .rounds = 1)
{
	int file = new_file(VIEW_SIZE, OLD), tries = 0;

	need_steering();
	/* The kernel's own work, such as that of khugepaged, can empty the bins at any time. */
	while (!recycles_quietly(file))
		CHECK(++tries < 5);
}

TEST(direct_write_frees_recycled_pages, KNOWN_MACHINE, .guards = "REMOVAL",
	.shows = RECYCLED " forced_drain", .rounds = VIEW_ROUNDS)
{
	int file = disk_file(VIEW_SIZE);
	char *data = memset(map_fresh(NULL, VIEW_SIZE), NEW, VIEW_SIZE), *old = recycle(NULL, file);

	NEED(!fcntl(file, F_SETFL, O_DIRECT) && pwrite(file, data, VIEW_SIZE, 0) == VIEW_SIZE);
	CHECK(!counter("held_bytes") && peer_read(old) == FAULT);
	CHECK(peer_read(map_view(NULL, PAGE, file)) == NEW);
}

TEST(filesystem_with_recycled_pages_unmounts, SPARE_MACHINE, .guards = "REMOVAL", .shows = RECYCLED,
	.rounds = VIEW_ROUNDS)
{
	char *old;
	int file;

	mkdir("/tmp/ramfs", 0700);
	NEED(!mount("ramfs", "/tmp/ramfs", "ramfs", 0, NULL));
	file = fill_file(open("/tmp/ramfs/file", O_CREAT | O_RDWR, 0600), VIEW_SIZE);
	old = recycle(NULL, file);
	close(file);
	CHECK(!umount("/tmp/ramfs"));
	CHECK(!counter("held_bytes") && peer_read(old) == FAULT);
}

TEST(drop_caches_drops_recycled_pages, SPARE_MACHINE, .guards = "INVALIDATE", .shows = RECYCLED,
	.rounds = VIEW_ROUNDS)
{
	int file = disk_file(VIEW_SIZE);
	char *view = map_at(NULL, VIEW_SIZE, PROT_READ, MAP_SHARED, file), *old = recycle(NULL, file);

	put("/proc/sys/vm/drop_caches", "1");
	CHECK(!resident(view) && peer_read(old) == FAULT);
}

TEST(reclaim_takes_the_pages_that_an_outsider_has_recycled, KNOWN_MACHINE, .guards = "OWN_PAYER",
	.shows = RECYCLED, .rounds = 1)
{
	int file;

	enter_cgroup("max", "0");
	file = disk_file(VIEW_SIZE);
	put("/sys/fs/cgroup/cgroup.procs", "0");
	return_to_cpus();
	recycle(NULL, file);
	dprintf(open(cgroup_file("memory.reclaim"), O_WRONLY), "16M");
	CHECK(!counter("held_bytes"));
}
