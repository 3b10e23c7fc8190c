// SPDX-License-Identifier: GPL-2.0
/* Undo what editors do to a text file: byte order marks, UTF-16, line endings and odd spaces. */
#include <iconv.h>

#include "apply/config.h"

#define MAX_CONFIG_MIB 4

/* Ends with an extra NUL, which is no text, at half a surrogate pair or half a unit. */
static char *from_utf16(const char *path, char *bytes, size_t *length)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * *length;
	char *text = must(calloc(room + 1, 1)), *end = text;

	if (converter == (iconv_t)-1)
		die(EXIT_FAILED, "%s is in UTF-16, and libc's converter for that is not installed; save the file as UTF-8",
		    path);
	if (iconv(converter, &bytes, length, &end, &room) == (size_t)-1)
		end++;
	iconv_close(converter);
	*length = end - text;
	return text;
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

/* The file in UTF-8, with LF after each line. Exits if it is not text. Takes linear time. */
char *load_config_text(const char *path)
{
	size_t length;
	char *text = read_small_file(path, MAX_CONFIG_MIB << 20, &length);
	unsigned int line = 0;

	if (!text && errno == EFBIG)
		die(EXIT_FAILED, "%s is over %d MiB, the most that a configuration may have; is it the right file?",
		    path, MAX_CONFIG_MIB);
	if (!text)
		die(EXIT_FAILED, "cannot read %s: %s", path, strerror(errno));
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		text = from_utf16(path, text, &length);
	if (strlen(text) == length)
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
