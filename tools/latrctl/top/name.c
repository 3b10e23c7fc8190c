// SPDX-License-Identifier: GPL-2.0
/*
 * A process's name, from the way that bpftrace prints it.
 *
 * bpftrace prints all 16 bytes, each unprintable one as \xNN, but does not escape a backslash.
 * So "\xc3" may be one byte, or four characters that systemd put into the name. The length of
 * the text tells how many such sequences are real escapes. We take the last ones, as the padding
 * comes last. That is exact unless a name has both kinds.
 */
#include <stdlib.h>
#include <string.h>

#include "top/name.h"

#define ESCAPE_LENGTH 4

/* The byte that bpftrace would print as the start of @text, or -1 if there is none. */
static int escaped_byte(const char *text)
{
	int byte;

	if (strncmp(text, "\\x", 2) || strspn(text + 2, "0123456789abcdef") < 2)
		return -1;
	byte = strtol((char []){ text[2], text[3], '\0' }, NULL, 16);
	return byte < ' ' || byte > '~' ? byte : -1;
}

void unescape_name(const char *text, const char *end, char name[NAME_BYTES + 1])
{
	long literals = -((end - text - NAME_BYTES) / (ESCAPE_LENGTH - 1));
	size_t length = 0;

	for (const char *at = text; at < end; at++)
		literals += escaped_byte(at) >= 0;
	while (text < end && length < NAME_BYTES) {
		int byte = escaped_byte(text);

		if (byte >= 0 && literals-- <= 0) {
			name[length++] = byte;
			text += ESCAPE_LENGTH;
		} else {
			name[length++] = *text++;
		}
	}
	name[length] = '\0';
}
