// SPDX-License-Identifier: GPL-2.0
/* Fit UTF-8 text into the columns of a terminal, and quote it for a shell. */
#include <ctype.h>
#include <string.h>

#include "util/buffer.h"
#include "util/layout.h"
#include "util/output.h"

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
