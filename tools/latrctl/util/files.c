// SPDX-License-Identifier: GPL-2.0
/* Find a file, read it whole, or replace it in one step. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "util/util.h"

/* Far more than /proc/interrupts on the largest machine. It stops a read of /dev/zero. */
#define MAX_FILE_BYTES (64 << 20)

/* As read_text_file(). It reads little more than @limit bytes, and then fails with EFBIG. */
char *read_small_file(const char *path, long limit, size_t *length)
{
	FILE *file = fopen(path, "re");
	struct buffer buffer;
	char chunk[4096];
	size_t got;
	int error;

	if (!file)
		return NULL;
	open_buffer(&buffer);
	while (ftell(buffer.file) <= limit && (got = fread(chunk, 1, sizeof(chunk), file)))
		fwrite(chunk, 1, got, buffer.file);
	error = ferror(file) ? errno : ftell(buffer.file) > limit ? EFBIG : 0;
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

/* A new allocation with a NUL added, or NULL with errno set. @length may be NULL. */
char *read_text_file(const char *path, size_t *length)
{
	return read_small_file(path, MAX_FILE_BYTES, length);
}

/* The first line, which is empty if the file cannot be read. */
char *read_first_line(const char *path)
{
	char *text = read_text_file(path, NULL) ?: must(strdup(""));

	text[strcspn(text, "\n")] = '\0';
	return text;
}

/* The rest of the first line that starts with @key, in a new allocation; or NULL. */
char *read_field(const char *path, const char *key)
{
	char *text = read_text_file(path, NULL), *rest = text, *line, *value = NULL;

	while (!value && (line = strsep(&rest, "\n")))
		if (!strncmp(line, key, strlen(key)))
			value = must(strdup(line + strlen(key)));
	free(text);
	return value;
}

/*
 * A file that is installed with latrctl: beside it, in tools/@folder of a source tree, or where
 * `make install` puts it. Exits with @cure if there is none.
 */
char *find_companion(const char *name, const char *folder, const char *cure)
{
	const char *const places[] = { ".", text_of("../%s", folder), "../lib/latr" };
	char *home = realpath("/proc/self/exe", NULL), *path = NULL;

	if (!home)
		die(EXIT_FAILED, "procfs is not mounted; run `mount -t proc proc /proc`");
	home = dirname(home);
	for (size_t i = 0; i < ARRAY_SIZE(places) && !path; i++)
		path = realpath(text_of("%s/%s/%s", home, places[i], name), NULL);
	if (!path)
		die(EXIT_FAILED, "%s is not in %s, %s/%s or %s/%s; %s", name, home, home, places[1],
		    home, places[2], cure);
	return path;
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
