// SPDX-License-Identifier: GPL-2.0
/* Undo what editors do to a text file: byte order marks, UTF-16, line endings and odd spaces. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "config/text.h"
#include "util/util.h"

#define MAX_CONFIG_MIB 4

static void put_utf8(FILE *file, unsigned int code)
{
	static const unsigned char lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	fputc(lead[more] | code >> 6 * more, file);
	while (more--)
		fputc(0x80 | (code >> 6 * more & 0x3f), file);
}

/* Half a surrogate pair or half a unit becomes a NUL, which is no text. */
static void put_utf16(FILE *file, const unsigned char *byte, size_t length)
{
	bool big_endian = *byte == 0xfe;
	unsigned int high = 0;

	for (size_t at = 0; at + 1 < length; at += 2) {
		unsigned int unit = byte[at + !big_endian] << 8 | byte[at + big_endian];

		if (!high != (unit >> 10 != 0xdc00 >> 10))
			unit = 0;
		else if (high)
			unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
		high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
		if (!high)
			put_utf8(file, unit);
	}
	if (high || length % 2)
		fputc('\0', file);
}

static char *with_plain_spaces(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		bool no_break = !strncmp(from, "\u00a0", 2);

		*to++ = no_break ? ' ' : *from;
		from += no_break;
	}
	*to = '\0';
	return text;
}

/* Ends each line with LF. A CR ends a line too, but not before LF: CR CR LF is one ending. */
static char *with_plain_line_ends(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		size_t returns = strspn(from, "\r");

		from += returns;
		if (*from != '\n')
			to = (char *)memset(to, '\n', returns) + returns;
		if (*from)
			*to++ = *from++;
	}
	*to = '\0';
	return text;
}

/* Reads no further than the limit, so that a device or a huge file is refused at once. */
static char *read_bytes(const char *path, size_t *length)
{
	size_t limit = (size_t)MAX_CONFIG_MIB << 20;
	char *bytes = must(calloc(limit + 1, 1));
	FILE *file = fopen(path, "re");

	*length = file ? fread(bytes, 1, limit + 1, file) : 0;
	if (!file || ferror(file))
		die(EXIT_FAILED, "cannot read %s: %s", path, strerror(errno));
	if (*length > limit)
		die(EXIT_FAILED, "%s is over %d MiB, the most that a configuration may have; is it the right file?",
		    path, MAX_CONFIG_MIB);
	fclose(file);
	return bytes;
}

/* The file in UTF-8, with LF after each line. Exits if it is not text. Takes linear time. */
char *load_config_text(const char *path)
{
	unsigned int line = 0;
	struct buffer buffer;
	char *bytes, *text;
	size_t length;

	bytes = read_bytes(path, &length);
	open_buffer(&buffer);
	if (!strncmp(bytes, "\xff\xfe", 2) || !strncmp(bytes, "\xfe\xff", 2))
		put_utf16(buffer.file, (const unsigned char *)bytes, length);
	else
		fwrite(bytes, 1, length, buffer.file);
	free(bytes);
	text = close_buffer(&buffer);
	if (strlen(text) == buffer.length)
		return with_plain_spaces(with_plain_line_ends(text));

	for (text = with_plain_line_ends(text); strsep(&text, "\n");)
		line++;
	die(EXIT_FAILED, "%s:%u: this is not text; save the file as UTF-8", path, line);
}

static size_t space_at(const char *text)
{
	/* The last two are the zero-width space and the byte order mark. */
	static const char *const spaces[] = { " ", "\t", "\f", "\v", "\u200b", "\ufeff" };

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		if (!strncmp(text, spaces[i], strlen(spaces[i])))
			return strlen(spaces[i]);
	return 0;
}

char *trim(char *text)
{
	char *end;

	while (space_at(text))
		text += space_at(text);
	end = text;
	for (char *at = text; *at; at += space_at(at) ?: 1)
		if (!space_at(at))
			end = at + 1;
	*end = '\0';
	return text;
}
