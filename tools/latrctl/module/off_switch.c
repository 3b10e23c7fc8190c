// SPDX-License-Identifier: GPL-2.0
/* latr.off on the kernel's command line, read as src/latr_main.c reads it. */
#include <ctype.h>

#include "module/module.h"

/* As strsep(), for words in which double quotes keep spaces. The quotes are dropped. */
static char *next_word(char **rest)
{
	char *word = *rest, *to = word, *from = word;
	bool quoted = false;

	if (!word)
		return NULL;
	for (; *from && (quoted || !isspace((unsigned char)*from)); from++) {
		if (*from == '"')
			quoted = !quoted;
		else
			*to++ = *from;
	}
	*rest = *from ? from + 1 : NULL;
	*to = '\0';
	return word;
}

/* The last word counts, a value that is not clearly "no" means off, and "--" ends the kernel's. */
bool booted_with_latr_off(void)
{
	char *rest = read_text_file("/proc/cmdline", NULL), *word;
	bool off = false;

	while ((word = next_word(&rest)) && strcmp(word, "--"))
		if (!strcmp(strsep(&word, "="), "latr.off"))
			off = !word || (!strspn(word, "0nNfF") && strncasecmp(word, "of", 2));
	return off;
}
