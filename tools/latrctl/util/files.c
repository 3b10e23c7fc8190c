// SPDX-License-Identifier: GPL-2.0
/* Read a file whole, or replace it in one step. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "util/util.h"

/* Far more than /proc/interrupts on the largest machine. It stops a read of /dev/zero. */
#define MAX_FILE_BYTES (64 << 20)

/* A new allocation with a NUL added, or NULL with errno set. @length may be NULL. */
char *read_text_file(const char *path, size_t *length)
{
	FILE *file = fopen(path, "re");
	struct buffer buffer;
	char chunk[4096];
	size_t got;
	int error;

	if (!file)
		return NULL;
	open_buffer(&buffer);
	while (ftell(buffer.file) < MAX_FILE_BYTES && (got = fread(chunk, 1, sizeof(chunk), file)))
		fwrite(chunk, 1, got, buffer.file);
	error = ferror(file) ? errno : feof(file) ? 0 : EFBIG;
	fclose(file);
	close_buffer(&buffer);
	if (length)
		*length = buffer.length;
	if (!error)
		return buffer.text;
	free(buffer.text);
	errno = error;
	return NULL;
}

/* The first line, which is empty if the file cannot be read. */
char *read_first_line(const char *path)
{
	char *text = read_text_file(path, NULL) ?: must(strdup(""));

	text[strcspn(text, "\n")] = '\0';
	return text;
}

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

/* A reader, or a failure, finds either the old file or all of the new one. */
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
