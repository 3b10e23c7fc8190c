// SPDX-License-Identifier: GPL-2.0
/* Write a file so that a reader, or a failure, finds either the old one or all of the new. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/output.h"
#include "util/save.h"

static void __attribute__((noreturn)) die_writing(const char *path, int error)
{
	die(EXIT_FAILED, "cannot write %s: %s", path, strerror(error));
}

/* A rename would destroy a device, a pipe or a link such as /dev/stdout. */
static bool is_special(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && !S_ISREG(status.st_mode);
}

/* For a caller that is about to spend a long time on the contents. */
void require_writable(const char *path)
{
	struct stat status;

	if (!*path || (!stat(path, &status) && S_ISDIR(status.st_mode)))
		die_writing(path, *path ? EISDIR : ENOENT);
	if (access(is_special(path) ? path : dirname(text_of("%s.", path)), W_OK))
		die_writing(path, errno);
}

void save_file(const char *path, const char *text)
{
	char *scratch = is_special(path) ? NULL : text_of("%s.XXXXXX", path);
	int fd = scratch ? mkstemp(scratch) : open(path, O_WRONLY | O_TRUNC), error;
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	if (fd < 0)
		die_writing(path, errno);
	if (scratch)
		fchmod(fd, stat(path, &old) ? 0666 & ~mask : old.st_mode & 0777);
	if (dprintf(fd, "%s", text) >= 0 && !close(fd) && !(scratch && rename(scratch, path)))
		return;
	error = errno;
	if (scratch)
		unlink(scratch);
	die_writing(path, error);
}
