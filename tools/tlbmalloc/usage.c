// SPDX-License-Identifier: GPL-2.0
/*
 * The process's memory, from /proc, and the room in its memory cgroup: how much
 * more it can use before that cgroup or one above it reaches a limit. Page cache
 * counts as room, as the kernel reclaims it first.
 *
 * Invariant: this runs inside malloc(), so it allocates nothing, is no cancellation
 * point and keeps no descriptor. It makes raw system calls, because another
 * library's open() might allocate.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tlbmalloc.h"

/* Version 1 writes "no limit" as a number above this. */
#define UNLIMITED (LONG_MAX / 2)

struct hierarchy {
	const char *line;	/* what precedes the path in /proc/PID/cgroup */
	const char *mount;
	const char *limits[2];
	const char *usage;
	const char *cache[2];	/* rows of memory.stat */
};

/* Version 2 has a line even where version 1 has the memory controller, so it comes last. */
static const struct hierarchy hierarchies[] = {
	{ ":memory:", "/sys/fs/cgroup/memory", { "memory.limit_in_bytes" }, "memory.usage_in_bytes",
	  { "\ntotal_inactive_file ", "\ntotal_active_file " } },
	{ "0::", "/sys/fs/cgroup", { "memory.max", "memory.high" }, "memory.current",
	  { "\ninactive_file ", "\nactive_file " } },
};

/* Too large for a small thread's stack. The policy's lock guards them. */
static char membership[2 * PATH_MAX], path[PATH_MAX], text[2 * PAGE];

static bool read_file(const char *name, char *buffer, size_t size)
{
	int file = syscall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC);
	long length;

	if (file < 0)
		return false;
	length = syscall(SYS_read, file, buffer, size - 1);
	syscall(SYS_close, file);
	buffer[greater(length, 0)] = 0;
	return length > 0;
}

/* Safe in a signal handler. /proc/self would read as empty once the main thread has ended. */
bool usage_read(struct usage *usage)
{
	enum { SIZE, RESIDENT, SHARED, TEXT, LIBRARIES, DATA, FIELDS };
	char line[160], *at = line;
	long pages[FIELDS];

	if (!read_file("/proc/thread-self/statm", line, sizeof(line)))
		return false;
	for (int field = 0; field < FIELDS; field++)
		pages[field] = strtol(at, &at, 10);
	usage->resident = pages[RESIDENT] * PAGE;
	usage->writable = pages[DATA] * PAGE;
	return true;
}

/* Read a file of @cgroup into text. */
static bool read_attribute(const struct hierarchy *hierarchy, const char *cgroup, const char *name)
{
	int length = snprintf(path, sizeof(path), "%s%s/%s", hierarchy->mount, cgroup, name);

	return length < (int)sizeof(path) && read_file(path, text, sizeof(text));
}

static long room_in(const struct hierarchy *hierarchy, const char *cgroup)
{
	long room = UNLIMITED;

	for (int i = 0; i < 2 && hierarchy->limits[i]; i++)
		if (read_attribute(hierarchy, cgroup, hierarchy->limits[i]) && *text != 'm')
			room = lesser(room, atol(text));
	if (room == UNLIMITED)
		return room;
	if (read_attribute(hierarchy, cgroup, hierarchy->usage))
		room -= atol(text);
	if (read_attribute(hierarchy, cgroup, "memory.stat")) {
		for (int i = 0; i < 2; i++) {
			char *row = strstr(text, hierarchy->cache[i]);

			room += row ? atol(row + strlen(hierarchy->cache[i])) : 0;
		}
	}
	return greater(room, 0);
}

/* A container may see only the upper end of its path. Its own cgroup is then the mount's root. */
static long least_room_from(const struct hierarchy *hierarchy, char *cgroup)
{
	long room = UNLIMITED;

	for (char *end = strchrnul(cgroup, '\n'); end; end = strrchr(cgroup, '/')) {
		*end = 0;
		room = lesser(room, room_in(hierarchy, cgroup));
	}
	return room;
}

/* Looks the cgroup up each time, as a process can be moved. */
long usage_cgroup_room(void)
{
	if (!read_file("/proc/thread-self/cgroup", membership, sizeof(membership)))
		return UNLIMITED;
	for (size_t i = 0; i < sizeof(hierarchies) / sizeof(*hierarchies); i++) {
		char *line = strstr(membership, hierarchies[i].line);

		if (line)
			return least_room_from(&hierarchies[i], line + strlen(hierarchies[i].line));
	}
	return UNLIMITED;
}
