/* SPDX-License-Identifier: GPL-2.0 */
/* Text of unknown length: built piece by piece, or read from a file. */
#ifndef LATRCTL_UTIL_BUFFER_H
#define LATRCTL_UTIL_BUFFER_H

#include <stddef.h>
#include <stdio.h>

/* Print to @file between open_buffer() and close_buffer(). */
struct buffer {
	FILE *file;
	char *text;
	size_t length;
};

void open_buffer(struct buffer *buffer);
char *close_buffer(struct buffer *buffer);
char *read_text_file(const char *path, size_t *length);

#endif /* LATRCTL_UTIL_BUFFER_H */
