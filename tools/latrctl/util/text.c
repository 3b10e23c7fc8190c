// SPDX-License-Identifier: GPL-2.0
/* Make a name that anyone may have chosen safe for a terminal or a shell, and fit it into columns. */
#include <ctype.h>

#include "util/util.h"

/* Decodes one character and sets @length. A byte that starts none is NOT_UTF8, of length 1. */
int decode_utf8(const char *text, int *length)
{
	static const int least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *byte = (const unsigned char *)text;
	int count = *byte >= 0xf0 ? 4 : *byte >= 0xe0 ? 3 : 2;
	int code = *byte & (0x7f >> count);

	*length = 1;
	if (*byte < 0x80)
		return *byte;
	if (*byte < 0xc0 || *byte > 0xf4)
		return NOT_UTF8;
	for (int i = 1; i < count; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return NOT_UTF8;
		code = code << 6 | (byte[i] & 0x3f);
	}
	if (code < least[count] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return NOT_UTF8;
	*length = count;
	return code;
}

/* NOT_UTF8, C0 and C1 controls, line separators, and what reverses the direction of later text. */
bool is_control(int code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* A new allocation of valid UTF-8, with \xNN for each byte that is a control or not UTF-8. */
char *terminal_text(const char *text)
{
	char *safe = must(malloc(4 * strlen(text) + 1)), *end = safe;
	int length;

	for (; *text; text += length) {
		int code = decode_utf8(text, &length);

		if (!is_control(code))
			end = mempcpy(end, text, length);
		else
			for (int i = 0; i < length; i++)
				end += sprintf(end, "\\x%02x", (unsigned char)text[i]);
	}
	*end = '\0';
	return safe;
}

static int characters_in(const char *text, size_t bytes)
{
	int count = 0;

	while (bytes--)
		count += (*text++ & 0xc0) != 0x80;
	return count;
}

int characters(const char *text)
{
	return characters_in(text, strlen(text));
}

/* Cuts @text to @width characters, and returns how many more there was room for. */
int cut_text(char *text, int width)
{
	for (; *text && width; width--)
		while ((*++text & 0xc0) == 0x80)
			;
	*text = '\0';
	return width;
}

/* A new allocation, with a newline in place of each space at which a line would grow too long. */
char *wrap_text(const char *text, int width)
{
	char *wrapped = must(strdup(text));
	int column = 0;

	for (char *word = wrapped, *end; *word; word = end + !!*end) {
		int length;

		end = strchrnul(word, ' ');
		length = characters_in(word, end - word);
		if (column && column + length > width) {
			word[-1] = '\n';
			column = 0;
		}
		column += length + 1;
	}
	return wrapped;
}

/* A new allocation, which a shell reads as the one word @word. */
char *shell_word(const char *word)
{
	struct buffer quoted;
	bool plain = *word;

	for (const char *letter = word; *letter; letter++)
		plain &= isalnum((unsigned char)*letter) || strchr("%+,-./:=@_", *letter);
	if (plain)
		return must(strdup(word));
	open_buffer(&quoted);
	fputc('\'', quoted.file);
	for (; *word; word++)
		fprintf(quoted.file, *word == '\'' ? "'\\'%c" : "%c", *word);
	fputc('\'', quoted.file);
	return close_buffer(&quoted);
}
