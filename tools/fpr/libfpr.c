// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded, this adds MAP_FPR to the mappings of files under the
 * paths in LATR_RECYCLE_PATHS: absolute paths, separated by colons.
 *
 * mmap() takes no lock and no memory, as allocators and signal handlers call it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fpr.h"

#define VARIABLE	"LATR_RECYCLE_PATHS"
#define DESCRIPTORS	"/proc/thread-self/fd/"
#define VERDICT_BITS	10

_Static_assert(sizeof(long) == 8, "libfpr is for 64-bit programs");

/* Stored last: until then the library does nothing. */
static typeof(&mmap) _Atomic next_mmap;

/* Free of symbolic links, and with no slash at the end. The root is "". */
static char **roots;
static size_t nr_roots;

/* Fingerprints of recent files, with the verdict in the lowest bit. */
static _Atomic uint64_t verdicts[1 << VERDICT_BITS];

/* As realpath(), but the end of @path need not exist yet. */
static char *resolve(char *path)
{
	char *slash = strrchr(path, '/'), *parent, *whole = realpath(*path ? path : "/", NULL);

	if (whole) {
		if (!strcmp(whole, "/"))
			*whole = '\0';
		return whole;
	}
	if (errno == ENOMEM || !slash)
		return NULL;
	*slash = '\0';
	parent = resolve(path);
	if (!parent || !slash[1] || !strcmp(slash + 1, "."))
		return parent;
	if (asprintf(&whole, "%s/%s", parent, slash + 1) < 0)
		whole = NULL;
	free(parent);
	return whole;
}

static bool add_root(char *path)
{
	char **more = reallocarray(roots, nr_roots + 1, sizeof(*roots));

	if (!more)
		return false;
	roots = more;
	roots[nr_roots] = resolve(path);
	return roots[nr_roots++];
}

/* Returns what is wrong, if anything. */
static const char *read_roots(const char *setting)
{
	char *copy = strdup(setting), *rest = copy, *path;
	const char *problem = copy ? NULL : "out of memory";

	while (!problem && (path = strsep(&rest, ":"))) {
		if (!*path)
			continue;
		if (*path != '/')
			problem = VARIABLE " has a relative path; start each one with /";
		else if (strlen(path) >= PATH_MAX)
			problem = VARIABLE " has a path that is too long; separate paths by colons";
		else if (!add_root(path))
			problem = "out of memory";
	}
	free(copy);
	if (!problem && !nr_roots)
		return VARIABLE " names no path; set it to absolute paths, separated by colons";
	if (!problem && access(DESCRIPTORS, F_OK))
		return "cannot find the names of open files; mount /proc";
	return problem;
}

static __attribute__((constructor)) void start(void)
{
	int saved = errno;
	const char *problem = read_roots(secure_getenv(VARIABLE) ?: "");

	if (problem) {
		nr_roots = 0;
		fprintf(stderr, "libfpr: %s. Nothing is recycled.\n", problem);
	}
	next_mmap = (typeof(&mmap))dlsym(RTLD_NEXT, "mmap");
	errno = saved;
}

/* Not inlined, so that other calls of mmap() do without its stack. */
static __attribute__((noinline)) bool is_under_a_root(int file)
{
	char link[sizeof(DESCRIPTORS) + 10] = DESCRIPTORS, path[PATH_MAX];
	char *digit = link + strlen(DESCRIPTORS);
	ssize_t length;

	for (int rest = file; rest >= 10; rest /= 10)
		digit++;
	do {
		*digit-- = '0' + file % 10;
	} while (file /= 10);

	length = readlink(link, path, sizeof(path) - 1);
	if (length <= 0)
		return false;
	path[length] = '\0';
	for (size_t i = 0; i < nr_roots; i++) {
		size_t prefix = strlen(roots[i]);

		if (!strncmp(path, roots[i], prefix) && (path[prefix] == '/' || !path[prefix]))
			return true;
	}
	return false;
}

/* Renaming a file, or reusing its number, changes its ctime. */
static uint64_t fingerprint(const struct stat *status)
{
	const uint64_t parts[] = {
		status->st_dev, status->st_ino, status->st_ctim.tv_sec, status->st_ctim.tv_nsec
	};
	uint64_t hash = 1;

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		hash = (hash ^ (hash >> 32) ^ parts[i]) * 0x9e3779b97f4a7c15;
	return hash & ~1UL;
}

/* Asking for the name costs more than the mmap() itself, so remember the answer. */
static bool is_chosen(int file)
{
	_Atomic uint64_t *slot;
	uint64_t print, known;
	struct stat status;

	if (fstat(file, &status) || !S_ISREG(status.st_mode))
		return false;
	/* With several names, it depends on which one was opened. */
	if (status.st_nlink != 1)
		return is_under_a_root(file);

	print = fingerprint(&status);
	slot = &verdicts[print >> (64 - VERDICT_BITS)];
	known = *slot;
	if ((known & ~1UL) != print) {
		known = print | is_under_a_root(file);
		*slot = known;
	}
	return known & 1;
}

void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
	typeof(&mmap) next = next_mmap;

	/* Another library's constructor, or the allocator that ours calls. */
	if (!next)
		return (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);

	/*
	 * MAP_SHARED_VALIDATE would refuse the flag. Writable mappings get it too,
	 * so that they still merge with their neighbours.
	 */
	if (nr_roots && !(flags & MAP_ANONYMOUS) && (flags & MAP_TYPE) != MAP_SHARED_VALIDATE) {
		int saved = errno;

		if (is_chosen(file))
			flags |= MAP_FPR;
		errno = saved;
	}
	return next(address, length, protection, flags, file, offset);
}

void *mmap64(void *address, size_t length, int protection, int flags, int file, off64_t offset)
	__attribute__((alias("mmap")));
