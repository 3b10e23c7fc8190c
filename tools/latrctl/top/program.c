// SPDX-License-Identifier: GPL-2.0
/*
 * The tracer's program, fitted to the running kernel.
 *
 * bpftrace refuses a whole program if one probe cannot attach. But kernels rename their
 * functions, and latr's tracepoints come and go with the module. So top.bt marks such parts.
 */
#include <stdlib.h>
#include <string.h>

#include "top/program.h"
#include "util/util.h"

#define IF		"//if "
#define ENDIF		"//endif"
#define PLACEHOLDER	"FOUND"

asm(".pushsection .rodata; top_program: .incbin \"top/top.bt\"; .byte 0; .popsection");

/* The first of @names, which spaces divide, that is a function in @symbols; or NULL. */
static const char *first_function(const char *symbols, char *names)
{
	const char *name;

	while ((name = strsep(&names, " "))) {
		char *entry = text_of(" %s\n", name);
		bool found = strstr(symbols, entry);

		free(entry);
		if (found)
			break;
	}
	return name;
}

/* A new allocation. */
char *fit_program(bool latr_is_on)
{
	char *symbols = read_text_file("/proc/kallsyms", NULL);
	char *source = must(strdup(top_program)), *rest = source, *line;
	const char *found = "";		/* NULL in a part that is left out */
	struct buffer program;

	open_buffer(&program);
	while ((line = strsep(&rest, "\n"))) {
		const char *place = strstr(line, PLACEHOLDER);

		if (!strcmp(line, IF "latr"))
			found = latr_is_on ? "" : NULL;
		else if (!strncmp(line, IF, strlen(IF)))
			found = first_function(symbols ?: "", line + strlen(IF));
		else if (!strcmp(line, ENDIF))
			found = "";
		else if (found && place)
			fprintf(program.file, "%.*s%s%s\n", (int)(place - line), line, found,
				place + strlen(PLACEHOLDER));
		else if (found)
			fprintf(program.file, "%s\n", line);
	}
	free(source);
	free(symbols);
	return close_buffer(&program);
}
