// SPDX-License-Identifier: GPL-2.0
/* Text of unknown length: built piece by piece, or read from a file. */
#include <errno.h>
#include <stdlib.h>

#include "util/buffer.h"
#include "util/output.h"

/* Far more than /proc/interrupts on the largest machine. It stops a read of /dev/zero. */
#define MAX_FILE_BYTES (64 << 20)

void open_buffer(struct buffer *buffer)
{
	buffer->file = must(open_memstream(&buffer->text, &buffer->length));
}

/* The text belongs to the caller. */
char *close_buffer(struct buffer *buffer)
{
	return must(fclose(buffer->file) ? NULL : buffer->text);
}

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
