// SPDX-License-Identifier: GPL-2.0
/*
 * From the number by which the kernel knows a cgroup to its path.
 *
 * /proc/PID/cgroup would not do: many senders have ended by the time of the report.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "module/module.h"
#include "top/cgroup_id.h"

/* FILEID_KERNFS: a file handle that is nothing but the number. */
#define HANDLE_TYPE 0xfe

/* A new allocation, or NULL if there is no such cgroup now. */
char *cgroup_with_id(unsigned long long id)
{
	union {
		struct file_handle head;
		char room[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .head = { .handle_bytes = sizeof(id), .handle_type = HANDLE_TYPE } };
	const char *mount = cgroup_mount();
	char link[32], path[PATH_MAX] = "";
	int root, directory;

	if (!mount)
		return NULL;
	memcpy(handle.head.f_handle, &id, sizeof(id));
	root = open(mount, O_RDONLY | O_CLOEXEC);
	directory = open_by_handle_at(root, &handle.head, O_PATH | O_CLOEXEC);
	close(root);
	if (directory < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		*path = '\0';
	close(directory);
	if (strncmp(path, mount, strlen(mount)))
		return NULL;
	return must(strdup(path[strlen(mount)] ? path + strlen(mount) : "/"));
}
